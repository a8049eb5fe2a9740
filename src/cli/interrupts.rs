//! Ctrl-C, and the other signals that ask a command to end.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Outcome;
use super::files::destination;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// What the first signal does. Any later one ends the command.
#[derive(Clone, Copy, PartialEq)]
pub enum Response {
    Exit,
    /// The command sees [`is_interrupted`], and saves what it has.
    WindUp,
}

/// A command that a signal ends leaves no draft behind.
pub fn catch(response: Response) -> Result<(), ctrlc::Error> {
    // The handler needs a thread. Without one, it would only make the command deaf.
    if !std::thread::Builder::new().spawn(|| ()).is_ok_and(|probe| probe.join().is_ok()) {
        return Ok(());
    }
    ctrlc::set_handler(move || {
        if INTERRUPTED.swap(true, Relaxed) || response == Response::Exit {
            destination::exit_without_drafts(Outcome::Interrupted as i32);
        }
        // Some supervisors send each signal twice.
        std::thread::sleep(Duration::from_secs(1));
    })
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}
