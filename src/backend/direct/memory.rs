//! Pages for machine code, which are writable or executable, and never both.
//!
//! They are private, so after a `fork` parent and child each have their own.

use std::io;
use std::sync::Mutex;

use memmap2::{Mmap, MmapMut, MmapOptions};

/// Most kernels fit in pages of this size, of which a few are kept, as mapping them takes longer than compiling.
const POOLED_BYTES: usize = 16 << 10;
const MOST_POOLED: usize = 32;

/// Nobody waits for it, as a lock that is held during a `fork` is never released in the child.
static POOL: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

pub struct Pages(Option<Mmap>);

impl Pages {
    pub fn holding(code: &[u8]) -> io::Result<Self> {
        let pooled =
            if code.len() <= POOLED_BYTES { POOL.try_lock().ok().and_then(|mut pool| pool.pop()) } else { None };
        let mut pages =
            pooled.map_or_else(|| MmapOptions::new().len(code.len().max(POOLED_BYTES)).populate().map_anon(), Ok)?;
        pages[..code.len()].copy_from_slice(code);
        Ok(Self(Some(pages.make_exec()?)))
    }

    pub fn at(&self, position: usize) -> *const u8 {
        &self.0.as_ref().expect("present until dropped")[position]
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(pages) = self.0.take()
            && pages.len() == POOLED_BYTES
            && let Ok(mut pool) = POOL.try_lock()
            && pool.len() < MOST_POOLED
        {
            pool.extend(pages.make_mut());
        }
    }
}
