//! The `direct` backend's pages: their permissions, threads, `fork`, and systems that forbid them.
//!
//! One test, as a child of a process with other busy threads may find their locks taken.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(unsafe_code)]

mod support;

use exprbench::{Backend, ErrorKind, Kernel};

fn adding(k: u32) -> Kernel {
    Kernel::builder().formula(format!("exp(x) + {k}")).backend(Backend::Direct).build().unwrap()
}

#[track_caller]
fn assert_adds(kernel: &Kernel, k: u32) {
    assert!(kernel.eval([[0.0; 100]]).unwrap().iter().all(|&sum| sum == k as f32 + 1.0));
}

/// Keeps some kernels while it builds and drops others, so that pages are reused.
fn churn(first: u32) {
    let mut kept: Vec<_> = (first..first + 8).map(|k| (k, adding(k))).collect();
    for k in first..first + 2_000 {
        kept[k as usize % 7] = (k, adding(k));
        kept.iter().for_each(|(k, kernel)| assert_adds(kernel, *k));
    }
}

/// Runs `child` in a forked process, and `parent` meanwhile.
fn forked(child: impl FnOnce() + std::panic::UnwindSafe, parent: impl FnOnce()) {
    // SAFETY: the child only leaves through `_exit`, and the parent waits for it.
    unsafe {
        let (id, mut status) = (libc::fork(), 0);
        if id == 0 {
            libc::_exit(std::panic::catch_unwind(child).is_err().into());
        }
        parent();
        assert_eq!((libc::waitpid(id, &mut status, 0), status), (id, 0));
    }
}

/// From here on, as under a hardened service manager, `mprotect` fails if it is to allow execution.
fn forbid_executable_memory() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
    let rule = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let (call, third_argument) = (0, 32);
    let mut rules = [
        rule(BPF_LD | BPF_W | BPF_ABS, call, 0),
        rule(BPF_JMP | BPF_JEQ, libc::SYS_mprotect as u32, 3),
        rule(BPF_LD | BPF_W | BPF_ABS, third_argument, 0),
        rule(BPF_JMP | BPF_JSET, libc::PROT_EXEC as u32, 1),
        rule(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        rule(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: rules.len() as u16, filter: rules.as_mut_ptr() };
    // SAFETY: the program and its rules outlive the call.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const program), 0);
    }
}

#[test]
fn pages_are_safe() {
    if !support::available(Backend::Direct) {
        return;
    }
    let inherited = adding(5);
    std::thread::scope(|scope| (1..=4).for_each(|thread| drop(scope.spawn(move || churn(10_000 * thread)))));
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert_eq!(maps.lines().find(|line| line.contains(" rwx")), None);

    let work = |first| {
        churn(first);
        assert_adds(&inherited, 5);
    };
    forked(std::panic::AssertUnwindSafe(|| work(100_000)), || work(200_000));

    let without_pages = || {
        forbid_executable_memory();
        let error = Backend::Direct.start().unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::Unavailable { .. }) && error.to_string().contains("executable memory")
        );
        let (auto, x) = (Kernel::builder().formula("exp(x)*x + 1").threads(1).build().unwrap(), vec![0.0; 1_000_000]);
        (0..100).for_each(|_| assert_eq!(auto.eval([&x]).unwrap()[999_999], 1.0));
    };
    forked(without_pages, || ());
}
