//! The programs that take a secret on their command line, and how each does.

use Takes::{After, Attached, LastOperand, Operand, Password, Prefixed, Separate, UserAnd};

/// Programs that share their flags.
pub struct Family {
    pub names: &'static [&'static str],
    /// The flags count only after one of these words, if there are any.
    pub subcommands: &'static [&'static str],
    /// The short flags without a value, which may come first in one word, as in `-sSu`.
    pub switches: &'static str,
    /// An empty flag, which is then the only one, stands for the start of the command.
    pub flags: &'static [(&'static str, Takes)],
    /// Its first operand is another program, to which any later flags belong.
    pub is_wrapper: bool,
}

/// What a flag, or a word such as `AUTH`, is followed by.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    /// A secret, in the same word or the next.
    Password,
    /// A secret in the same word. Alone, the flag makes the program ask for it.
    Attached,
    /// A secret in the next word only, since the program has longer flags that begin alike.
    Separate,
    /// A name, this separator, and a secret. A name that has nothing after the separator is a token.
    UserAnd(char),
    /// A secret only if it has this separator, after which the secret begins.
    After(char),
    /// Operands, of which the one with this number, from 1, is a secret.
    Operand(usize),
    /// Operands, of which the last is a secret.
    LastOperand,
    /// The flag is the start of any word, whose rest is a secret.
    Prefixed,
}

const fn family(names: &'static [&'static str], flags: &'static [(&'static str, Takes)]) -> Family {
    Family { names, subcommands: &[], switches: "", flags, is_wrapper: false }
}

const LOWER_P: &[(&str, Takes)] = &[("-p", Password)];
const UPPER_P: &[(&str, Takes)] = &[("-P", Password)];

/// Flags such as `--password` are missing here, since their names give them away in any program.
pub const FAMILIES: &[Family] = &[
    Family {
        switches: "046#BfGgIiJjkLlNnOqRSsvZ",
        ..family(
            &["curl"],
            &[
                ("-u", UserAnd(':')),
                ("--user", UserAnd(':')),
                ("-U", UserAnd(':')),
                ("--proxy-user", UserAnd(':')),
                ("-E", After(':')),
                ("--cert", After(':')),
                ("-b", After('=')),
                ("--oauth2-bearer", Password),
            ],
        )
    },
    family(&["http", "https", "xh"], &[("-a", UserAnd(':')), ("--auth", UserAnd(':'))]),
    family(&["ab"], &[("-A", After(':')), ("-P", After(':'))]),
    Family {
        switches: "ABCEfHNnqrstvX",
        ..family(
            &[
                "mysql",
                "mysqlbinlog",
                "mysqlcheck",
                "mysqldump",
                "mysqlimport",
                "mysqlpump",
                "mysqlsh",
                "mysqlshow",
                "mysqlslap",
                "mysql_upgrade",
                "mariadb",
                "mariadb-check",
                "mariadb-dump",
                "mariadb-import",
                "mariadb-show",
                "mariabackup",
                "xtrabackup",
            ],
            &[("-p", Attached)],
        )
    },
    family(&["mysqladmin", "mariadb-admin"], &[("-p", Attached), ("password", Operand(1))]),
    family(
        &[
            "mongo",
            "mongosh",
            "mongodump",
            "mongoexport",
            "mongofiles",
            "mongoimport",
            "mongorestore",
            "mongostat",
            "mongotop",
            "cqlsh",
            "cypher-shell",
            "mycli",
            "mydumper",
            "myloader",
            "beeline",
            "rabbitmqadmin",
            "evil-winrm",
            "rdesktop",
            "ncftp",
            "ncftpget",
            "ncftpput",
        ],
        LOWER_P,
    ),
    family(
        &[
            "sqlcmd",
            "bcp",
            "osql",
            "tsql",
            "mssql-cli",
            "ipmitool",
            "mosquitto_pub",
            "mosquitto_sub",
        ],
        UPPER_P,
    ),
    family(
        &["redis-cli", "valkey-cli", "keydb-cli", "redis-benchmark"],
        &[
            ("-a", Password),
            ("AUTH", Operand(1)),
            ("auth", Operand(1)),
            ("requirepass", Operand(1)),
        ],
    ),
    family(&["etcdctl"], &[("--user", After(':')), ("-u", After(':'))]),
    family(&["sqlplus", "expdp", "impdp", "sqlldr"], &[("", After('/'))]),
    family(
        &["rabbitmqctl"],
        &[
            ("add_user", Operand(2)),
            ("change_password", Operand(2)),
            ("authenticate_user", Operand(2)),
        ],
    ),
    Family { is_wrapper: true, switches: "v", ..family(&["sshpass"], LOWER_P) },
    family(&["plink", "pscp", "psftp", "putty"], &[("-pw", Password)]),
    family(&["ssh-keygen"], &[("-N", Password), ("-P", Password)]),
    family(&["lftp"], &[("-u", After(','))]),
    family(&["xfreerdp"], &[("/p:", Prefixed)]),
    family(
        &["smbclient", "smbget", "smbmap", "smbcacls", "rpcclient", "samba-tool", "winexe"],
        &[("-U", After('%')), ("--user", After('%'))],
    ),
    Family {
        subcommands: &["login"],
        ..family(
            &[
                "docker", "podman", "buildah", "skopeo", "nerdctl", "crane", "oras", "regctl",
                "cosign", "helm", "az", "oc", "cf",
            ],
            LOWER_P,
        )
    },
    family(
        &["skopeo", "podman", "buildah"],
        &[("--creds", After(':')), ("--src-creds", After(':')), ("--dest-creds", After(':'))],
    ),
    Family { subcommands: &["upload"], ..family(&["twine"], LOWER_P) },
    Family { subcommands: &["publish"], ..family(&["poetry", "uv"], LOWER_P) },
    Family {
        subcommands: &["push"],
        ..family(&["nuget"], &[("-k", Password), ("-ApiKey", Password)])
    },
    Family {
        subcommands: &["secret"],
        ..family(&["gh"], &[("-b", Password), ("--body", Password)])
    },
    Family { subcommands: &["alias"], ..family(&["mc"], &[("set", Operand(4))]) },
    Family { subcommands: &["operator"], ..family(&["vault"], &[("unseal", Operand(1))]) },
    family(&["vault login", "cargo login", "ConvertTo-SecureString"], &[("", Operand(1))]),
    family(
        &["openssl"],
        &[("pass:", Prefixed), ("-k", Separate), ("-K", Separate), ("-hmac", Separate)],
    ),
    family(
        &["keytool", "jarsigner"],
        &[
            ("-storepass", Password),
            ("-keypass", Password),
            ("-srcstorepass", Password),
            ("-srckeypass", Password),
            ("-deststorepass", Password),
            ("-destkeypass", Password),
            ("-new", Password),
        ],
    ),
    family(&["openssl passwd"], &[("", LastOperand)]),
    family(&["apksigner"], &[("pass:", Prefixed)]),
    Family {
        subcommands: &["create-keychain", "unlock-keychain"],
        ..family(&["security"], LOWER_P)
    },
    Family {
        subcommands: &["add-generic-password", "add-internet-password"],
        ..family(&["security"], &[("-w", Password)])
    },
    Family {
        switches: "cLnvxZ",
        ..family(
            &[
                "ldapadd",
                "ldapcompare",
                "ldapdelete",
                "ldapmodify",
                "ldapmodrdn",
                "ldapsearch",
                "ldapwhoami",
            ],
            &[("-w", Password)],
        )
    },
    Family {
        switches: "nvxZ",
        ..family(&["ldappasswd"], &[("-w", Password), ("-a", Password), ("-s", Password)])
    },
    family(&["slappasswd"], &[("-s", Password)]),
    family(&["useradd", "usermod"], LOWER_P),
    family(&["wpa_passphrase"], &[("", Operand(2))]),
    family(&["nmcli"], &[("password", Operand(1)), ("wifi-sec.psk", Operand(1))]),
    family(&["mosquitto_passwd"], &[("-b", Operand(3))]),
    Family { switches: "0123456789efjlmnoqrtuvy", ..family(&["zip", "unzip"], UPPER_P) },
    family(&["7z", "7za", "7zr", "7zz"], &[("-p", Attached)]),
    family(&["rar", "unrar"], &[("-p", Attached), ("-hp", Attached)]),
];
