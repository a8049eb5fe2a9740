//! Memory beside a page that faults, for generated code, which no sanitizer sees.

#![allow(unsafe_code)]

use std::ops::Range;

use memmap2::MmapMut;

/// A multiple of every system's page.
const GUARD_BYTES: usize = 64 << 10;

pub struct Guarded {
    pages: MmapMut,
    bytes: Range<usize>,
}

impl Guarded {
    /// A copy that ends at a guard, or else starts at one. Only Unix has guards.
    pub fn new(bytes: &[u8], is_at_end: bool) -> Self {
        let room = bytes.len().next_multiple_of(GUARD_BYTES);
        let mut pages = MmapMut::map_anon(room + 2 * GUARD_BYTES).unwrap();
        let start = GUARD_BYTES + if is_at_end { room - bytes.len() } else { 0 };
        pages[start..][..bytes.len()].copy_from_slice(bytes);
        #[cfg(unix)]
        for guard in [0, GUARD_BYTES + room] {
            // SAFETY: these are whole pages of the mapping, which nothing reads from here on.
            let status = unsafe { libc::mprotect(pages.as_mut_ptr().add(guard).cast(), GUARD_BYTES, libc::PROT_NONE) };
            assert_eq!(status, 0);
        }
        Self { pages, bytes: start..start + bytes.len() }
    }

    pub fn start(&mut self) -> *mut u8 {
        self.pages.as_mut_ptr().wrapping_add(self.bytes.start)
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.pages[self.bytes.clone()].to_vec()
    }
}
