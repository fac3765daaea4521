//! The seccomp filter. It denies system calls that bypass Landlock, or that old Landlock ignores.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_long};
use std::mem::offset_of;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition};
use seccompiler::{SeccompFilter, SeccompRule, sock_filter};

use super::landlock_rules::SOCKET_PATHS_ABI;
use super::{NetAccess, attributes};
use crate::{Sandbox, SandboxLevel};

/// io_uring can open sockets without being filtered, and keyrings contain the user's secrets. The
/// rest expose more of the kernel than a build needs.
const REFUSED: &[c_long] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    libc::SYS_setns,
    libc::SYS_unshare,
];
/// The part of a socket's type that is not flags.
const SOCKET_KIND: SeccompCmpOp = MaskedEq(0xf);
/// The first Landlock ABI that controls truncation.
const TRUNCATE_ABI: i32 = 3;

/// An argument's position, a comparison and a value.
type Condition = (u8, SeccompCmpOp, c_int);

/// A call is denied if all the conditions of any one of its entries match.
type DeniedCalls = Vec<(c_long, Vec<Condition>)>;

pub(super) fn build(sandbox: &Sandbox, net: NetAccess) -> Result<BpfProgram, BackendError> {
    let mut refusals: DeniedCalls = REFUSED.iter().map(|call| (*call, Vec::new())).collect();
    // These pass their arguments in memory, which a filter cannot read. Programs use older calls.
    let mut absent = vec![libc::SYS_clone3];
    refusals.push((libc::SYS_clone, vec![has(0, libc::CLONE_NEWUSER)]));
    refusals.push((libc::SYS_ioctl, vec![(1, Eq, libc::TIOCSTI as c_int)]));
    refuse_sockets(sandbox, net, &mut refusals);
    if sandbox.level == SandboxLevel::Landlock {
        // Lowering another process's limits would kill it as well as a signal.
        refusals.push((libc::SYS_prlimit64, vec![(0, Ne, 0), (2, Ne, 0)]));
    }
    if sandbox.abi < TRUNCATE_ABI && sandbox.level < SandboxLevel::Full {
        absent.push(libc::SYS_openat2);
        refusals.push((libc::SYS_truncate, Vec::new()));
        for not_writing in [libc::O_RDONLY, libc::O_WRONLY | libc::O_RDWR] {
            let mask = (libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) as u64;
            let empties = |flags| vec![(flags, MaskedEq(mask), not_writing | libc::O_TRUNC)];
            refusals.push((libc::SYS_openat, empties(2)));
            #[cfg(target_arch = "x86_64")]
            refusals.push((libc::SYS_open, empties(1)));
        }
    }
    let mut program = Vec::new();
    if sandbox.guards_attributes() {
        absent.extend(attributes::NEWER_CALLS);
        program.extend(ignore_set_dumpable());
    }
    if sandbox.guards_attributes() || matches!(net, NetAccess::Ports(_)) {
        // If the supervisor died, a command could install a listener and approve its own calls.
        let listens = has(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int);
        refusals.push((libc::SYS_seccomp, vec![listens]));
    }
    Ok([program, return_enosys(&absent), compile(refusals)?].concat())
}

fn refuse_sockets(sandbox: &Sandbox, net: NetAccess, refusals: &mut DeniedCalls) {
    let guards_paths = sandbox.level == SandboxLevel::Full || sandbox.abi >= SOCKET_PATHS_ABI;
    let guards_names = net == NetAccess::Loopback || sandbox.scopes();
    let mut families = vec![AF_NETLINK];
    if guards_paths && guards_names {
        families.push(AF_UNIX);
    } else {
        // A datagram socket from `socketpair` can send to any address. A stream socket cannot.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            refusals.push((libc::SYS_socketpair, vec![(1, SOCKET_KIND, kind)]));
        }
    }
    match net {
        NetAccess::Machine | NetAccess::Loopback => families.extend([AF_INET, AF_INET6]),
        NetAccess::Ports(_) => families.push(AF_INET),
        NetAccess::None => {}
    }
    refusals.push((libc::SYS_socket, families.iter().map(|it| (0, Ne, *it)).collect()));
    refusals.push((libc::SYS_socketpair, vec![(0, Ne, AF_UNIX)]));
    // Netlink is needed only to list network interfaces.
    refusals.push((libc::SYS_socket, vec![(0, Eq, AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)]));

    if let NetAccess::Ports(_) = net {
        // Landlock's port rules cover only `connect` on plain TCP.
        let protocol = vec![(0, Eq, AF_INET), (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP)];
        refusals.push((libc::SYS_socket, protocol));
        for kind in (0..16).filter(|kind| *kind != libc::SOCK_STREAM) {
            refusals.push((libc::SYS_socket, vec![(0, Eq, AF_INET), (1, SOCKET_KIND, kind)]));
        }
        // `listen` works without `bind`: the kernel picks a port.
        refusals.push((libc::SYS_listen, Vec::new()));
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            refusals.push((call, vec![has(flags, libc::MSG_FASTOPEN)]));
        }
    }
}

fn has(argument: u8, flag: c_int) -> Condition {
    (argument, MaskedEq(flag as u64), flag)
}

fn compile(refusals: DeniedCalls) -> Result<BpfProgram, BackendError> {
    let mut calls = BTreeMap::<_, Vec<_>>::new();
    for (call, conditions) in refusals {
        let rules = calls.entry(call).or_default();
        let conditions = conditions.into_iter().map(|(argument, comparison, value)| {
            // The kernel ignores the upper half of an `int`, so the filter must too.
            let is_pointer = (call, argument) == (libc::SYS_prlimit64, 2);
            let width = if is_pointer { SeccompCmpArgLen::Qword } else { SeccompCmpArgLen::Dword };
            SeccompCondition::new(argument, width, comparison, value as u64)
        });
        let conditions = conditions.collect::<Result<Vec<_>, _>>()?;
        if !conditions.is_empty() {
            rules.push(SeccompRule::new(conditions)?);
        }
    }
    let (refuse, machine) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
    SeccompFilter::new(calls, SeccompAction::Allow, refuse, machine.try_into()?)?.try_into()
}

/// Returns `ENOSYS` for these calls, and for every call made through the x32 ABI.
fn return_enosys(calls: &[c_long]) -> BpfProgram {
    const X32: u32 = 0x4000_0000;
    let absent = || answer(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
    let mut program = vec![load(offset_of!(libc::seccomp_data, nr))];
    program.extend(calls.iter().flat_map(|call| [skip_unless(*call as u32, 1), absent()]));
    program.extend([step(libc::BPF_JMP | libc::BPF_JGE, X32, 1), absent()]);
    program
}

/// Turns `PR_SET_DUMPABLE` into a no-op. The supervisor cannot read the memory of a non-dumpable
/// process, which would then be unable to set the mode of its own files.
fn ignore_set_dumpable() -> [sock_filter; 5] {
    [
        load(offset_of!(libc::seccomp_data, nr)),
        skip_unless(libc::SYS_prctl as u32, 3),
        load(offset_of!(libc::seccomp_data, args)),
        skip_unless(libc::PR_SET_DUMPABLE as u32, 1),
        answer(libc::SECCOMP_RET_ERRNO),
    ]
}

/// Loads the 32 bits at this offset of `seccomp_data`.
pub(super) fn load(offset: usize) -> sock_filter {
    step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0)
}

/// Skips `steps` instructions unless the loaded word equals `value`.
pub(super) fn skip_unless(value: u32, steps: usize) -> sock_filter {
    step(libc::BPF_JMP | libc::BPF_JEQ, value, steps as u8)
}

pub(super) fn answer(action: u32) -> sock_filter {
    step(libc::BPF_RET, action, 0)
}

fn step(code: u32, k: u32, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf, k }
}
