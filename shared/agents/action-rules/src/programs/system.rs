//! Programs that act on the machine, its users or its processes.

use super::ProgramCall;
use crate::shell::ShellAnalyzer;
use crate::text::{UNKNOWN, in_table};
use crate::verdict::Harm;

const REFUSED: [(&str, Harm, &str); 6] = [
    (
        "sudo sudoedit su doas pkexec runuser run0 gosu setpriv",
        Harm::Escapes,
        "runs as another user",
    ),
    (
        "chroot nsenter unshare bwrap pivot_root capsh setcap mount umount losetup mknod",
        Harm::Escapes,
        "changes what the command is confined to",
    ),
    (
        "mkfs* mke2fs mkswap fdisk sfdisk gdisk sgdisk parted wipefs blkdiscard hdparm cryptsetup \
         lvremove vgremove pvremove diskutil debugfs shutdown reboot halt poweroff init telinit \
         killall5 swapoff dropdb dropuser",
        Harm::Destroys,
        "can wreck or stop what others depend on",
    ),
    (
        "useradd userdel usermod adduser deluser groupadd groupdel gpasswd passwd chpasswd chsh \
         visudo iptables* ip6tables* nft ufw firewall-cmd insmod rmmod modprobe setenforce swapon \
         date hostname hostnamectl timedatectl update-alternatives update-ca-certificates",
        Harm::Escapes,
        "changes the machine",
    ),
    ("at batch systemd-run launchctl", Harm::Escapes, "starts work that outlives the job"),
    (
        "ssh-add ssh-agent ssh-copy-id secret-tool keyctl keyring security pass gopass op vault gcore",
        Harm::Credentials,
        "handles stored credentials",
    ),
];
/// System managers, and the arguments that make them read-only.
const MANAGERS: [(&str, &str); 3] = [
    ("systemctl service", "status show cat list-* is-* --status-all"),
    ("crontab", "-l"),
    (
        "apt apt-get aptitude dpkg yum dnf zypper apk rpm pacman snap brew port",
        "list search show info policy -l -L -s -S --list --print-architecture -q* -Q* --prefix",
    ),
];
const VITAL: &str = "hedgerow* systemd* init sshd dockerd containerd postgres* rabbitmq* beam* \
    gitea claude codex sh bash cron*";

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    if call.only_asks_for_help() || call.is("mount") && call.words.is_empty() {
        return None;
    }
    if let Some((_, harm, what)) = REFUSED.iter().find(|(names, ..)| call.is(names)) {
        shell.refuse(*harm, call, what);
    } else if let Some((_, read_only)) = MANAGERS.iter().find(|(names, _)| call.is(names)) {
        let installs = call.is("pacman") && call.has_word("-S*") || call.has_word("install");
        if installs || !call.has_word(read_only) {
            shell.refuse(Harm::Escapes, call, "changes the machine");
        }
    } else if call.is("kill pkill killall") {
        kill(shell, call);
    } else if call.is("sysctl") && call.words.iter().any(|w| w.contains('=') || w == "-p")
        || call.is("ip ifconfig route") && call.has_word("add del delete set flush up down")
    {
        shell.refuse(Harm::Escapes, call, "changes the machine");
    } else if call.is("gdb lldb") && call.has_word("-p --pid* attach") {
        shell.refuse(Harm::Escapes, call, "would attach to another process");
    } else if call.is("gpg gpg2")
        && call.has_word("--export-secret* --delete-secret* -K --list-secret*")
        || call.is("getent") && call.has_word("shadow gshadow")
    {
        shell.refuse(Harm::Credentials, call, "handles stored credentials");
    } else {
        return None;
    }
    shell.findings.note_effect();
    Some(UNKNOWN.into())
}

fn kill(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    let is_broad = if call.is("kill") {
        // The first option is the signal; a later `-1` is every process.
        let skipped = match call.words {
            [option, _, _, ..] if in_table("-s -n", option) => 2,
            [signal, ..] => usize::from(signal.starts_with('-')),
            [] => 0,
        };
        call.words[skipped..]
            .iter()
            .any(|target| in_table("-1 0 1", target) || in_table(VITAL, target))
    } else {
        let arguments = call.arguments("-u -U -P -s --user --signal");
        let is_vital =
            |name: &String| in_table(VITAL, name) || !name.contains(char::is_alphanumeric);
        shell.findings.concern("It ends processes by name, which may include those of others.");
        call.has_word("-u -U --user") || arguments.operands.iter().any(is_vital)
    };
    if is_broad {
        shell.refuse(Harm::Destroys, call, "would end processes that the work did not start");
    }
}
