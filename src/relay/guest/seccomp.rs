//! System calls that development never needs, and that lead out of a box or deep into the kernel.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

type Result<T> = std::result::Result<T, seccompiler::Error>;

const FORBIDDEN: &[libc::c_long] = &[
    libc::SYS_acct,
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_chroot,
    libc::SYS_delete_module,
    libc::SYS_fanotify_init,
    libc::SYS_finit_module,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_init_module,
    libc::SYS_kexec_load,
    libc::SYS_keyctl,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_move_mount,
    libc::SYS_open_by_handle_at,
    libc::SYS_open_tree,
    libc::SYS_perf_event_open,
    libc::SYS_pivot_root,
    libc::SYS_quotactl,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_umount2,
    libc::SYS_userfaultfd,
];

/// A filter cannot see their arguments. Libraries fall back when told that they do not exist.
const ABSENT: &[libc::c_long] = &[
    libc::SYS_clone3,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];

/// The families that a network namespace contains. Vsock, for one, leads past it.
const SOCKET_FAMILIES: [i32; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// On x86-64 every call has a second number with this bit set, which the lists would miss.
const X32_BIT: u32 = 0x4000_0000;

pub fn install() -> Result<()> {
    let mut rules: BTreeMap<_, _> = FORBIDDEN.iter().map(|call| (*call, Vec::new())).collect();
    let new_user = libc::CLONE_NEWUSER as u64;
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        rules.insert(call, vec![when(0, MaskedEq(new_user), &[new_user])?]);
    }
    let pushes_input = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| when(1, Eq, &[request as _]));
    rules.insert(libc::SYS_ioctl, pushes_input.into_iter().collect::<Result<_>>()?);
    rules
        .insert(libc::SYS_socket, vec![when(0, Ne, &SOCKET_FAMILIES.map(|family| family as u64))?]);

    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let arch = std::env::consts::ARCH.try_into()?;
    let listed: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, refuse, arch)?.try_into()?;
    seccompiler::apply_filter(&[absent_calls(), listed].concat())
}

/// Holds when the argument compares so with every value.
fn when(argument: u8, comparison: SeccompCmpOp, values: &[u64]) -> Result<SeccompRule> {
    let condition = |value: &u64| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison.clone(), *value)
    };
    let conditions: std::result::Result<_, _> = values.iter().map(condition).collect();
    Ok(SeccompRule::new(conditions?)?)
}

/// Instructions to go before the main filter: seccompiler has one error for a filter, and no ranges.
fn absent_calls() -> BpfProgram {
    let instruction = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let load_call_number = instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0);
    let fail = instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
    let tests =
        ABSENT.iter().map(|call| (libc::BPF_JEQ, *call as u32)).chain([(libc::BPF_JGE, X32_BIT)]);
    let checks =
        tests.flat_map(|(test, k)| [instruction(libc::BPF_JMP | test, 1, k), fail.clone()]);
    [load_call_number].into_iter().chain(checks).collect()
}
