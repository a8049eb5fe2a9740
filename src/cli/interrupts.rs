//! Ctrl-C, and the other signals that ask a command to end.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Outcome;
use crate::destination;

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
    let handler = move || {
        if INTERRUPTED.swap(true, Relaxed) || response == Response::Exit {
            destination::exit_without_drafts(Outcome::Interrupted as i32);
        }
        // Some supervisors send each signal twice.
        std::thread::sleep(Duration::from_secs(1));
    };
    keeping_hangups_ignored(|| ctrlc::set_handler(handler))
}

/// `nohup` has the command ignore a hangup, and a handler would undo that.
#[cfg(unix)]
#[allow(unsafe_code)]
fn keeping_hangups_ignored<R>(set_handler: impl FnOnce() -> R) -> R {
    // SAFETY: to ignore a signal runs no code of ours.
    let ignore = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let was_ignored = ignore() == libc::SIG_IGN;
    let result = set_handler();
    if was_ignored {
        ignore();
    }
    result
}

#[cfg(not(unix))]
fn keeping_hangups_ignored<R>(set_handler: impl FnOnce() -> R) -> R {
    set_handler()
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}
