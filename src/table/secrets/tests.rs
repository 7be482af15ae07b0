use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{REDACTED, Secrets, masked};

#[test]
fn secrets_go_and_what_explains_the_failure_stays() {
    // Keys are put together here, so that no scanner takes this file for a leak.
    let random = "Zq7".repeat(9);
    for (text, expected) in [
        ("401 for Authorization: Bearer abc.def", "401 for Authorization: Bearer *"),
        ("Authorization: Basic dXNlcg== sent", "Authorization: Basic * sent"),
        ("postgres://app:p@ss/w@db:5432/x refused", "postgres://app:*@db:5432/x refused"),
        ("http://proxy/?to=ftp://app:pw1@db", "http://proxy/?to=ftp://app:*@db"),
        ("DB_PASSWORD=open&sesame failed", "DB_PASSWORD=* failed"),
        (r#"{"password": "two words", "a": 1}"#, r#"{"password": "*", "a": 1}"#),
        ("mysql --password sesame -h db", "mysql --password * -h db"),
        (
            "x --access-token sesame --client-secret\tsesame",
            "x --access-token * --client-secret\t*",
        ),
        ("password:\tsesame", "password:\t*"),
        ("\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K=@", "DB_PASSWORD=*"),
        ("\x1b[1;31msk-@ and\\nghp_@", "\x1b[1;31msk-* and\\nghp_*"),
        ("cannot reach postgres://app:sesa", "cannot reach postgres://app:*"),
        (
            "-----BEGIN PGP PRIVATE KEY BLOCK-----\nabc\n-----END PGP PRIVATE KEY BLOCK----- bad",
            "-----BEGIN PGP PRIVATE KEY BLOCK-----*-----END PGP PRIVATE KEY BLOCK----- bad",
        ),
        ("GET /v1?token=abc failed", "GET /v1?token=* failed"),
        ("bad key sk-ant-@ and ghp_@", "bad key sk-* and ghp_*"),
        (
            "-----BEGIN PRIVATE KEY-----\n@\n-----END PRIVATE KEY----- bad",
            "-----BEGIN PRIVATE KEY-----*-----END PRIVATE KEY----- bad",
        ),
    ] {
        let text = text.replace("-@", &format!("-{random}")).replace("_@", &format!("_{random}"));
        assert_eq!(masked(&text).replace(REDACTED, "*"), expected);
    }
    for plain in [
        "Bearer token is missing",
        "unexpected token: '}'",
        "max_tokens=5 at http://host:8080/a@b",
        "cannot reach http://host:8080",
        "npm_config_registry_address is unset",
        "task-force-reorganisation-failed",
        "Permission denied (publickey,password).",
    ] {
        assert_eq!(masked(plain), plain);
    }
}

/// In each, `§` stands for a secret.
const COMMANDS: &[&str] = &[
    "curl -u me:§ https://a.example",
    "curl -sSLu me:§ https://a.example",
    "curl -ume:§ https://a.example",
    "curl https://a.example --user me:§ --proxy-user=you:§",
    "curl -u §: https://a.example",
    "mysql -h mysql -u root -p§ shop",
    "mysqldump -uroot -p§ shop",
    "mariadb -p§",
    "mysqladmin -u root password §",
    "sshpass -p § ssh -p 2222 host",
    "sshpass -v -p§ scp -p a host:",
    "docker login -u docker -p § registry.example",
    "podman --log-level debug login -p § registry.example",
    "helm registry login registry.example -u me -p §",
    "az login --service-principal -u app -p § --tenant t",
    "redis-cli -h redis -a § ping",
    "redis-cli AUTH §",
    "openssl pkcs12 -keyout a -passin pass:§ -passout pass:§",
    "openssl enc -aes256 -k §",
    "mongosh -u me -p § shop",
    "curl -u 1000:§ https://hooks.slack.com/services/§",
    "sqlcmd -S db -U sa -P § -Q x",
    "sqlplus -s me/§",
    "ldapsearch -xw § -b dc=a",
    "zip -rP § a.zip a",
    "unzip -P § a.zip",
    "7z x -p§ a.7z",
    "smbclient //a/b -U me%§",
    "htpasswd -cb users me § more",
    "htpasswd -nbBC 10 me §",
    "keytool -list -storepass § -keypass §",
    "rabbitmqctl add_user me §",
    "aws configure set aws_secret_access_key §",
    "tool --password § --db-pass §",
];

#[track_caller]
fn assert_masks(template: &str, secret: &str) {
    let text = template.replace('§', secret);
    let once = masked(&text);
    assert_eq!(once, template.replace('§', REDACTED), "{text}");
    assert_eq!(masked(&once), once);
}

#[test]
fn a_programs_own_flag_is_masked_wherever_the_command_stands() {
    for command in COMMANDS {
        let words: Vec<_> = command.split(' ').collect();
        let list = serde_json::to_string(&words).unwrap();
        for template in [
            command.to_string(),
            format!("sudo -u app /usr/bin/{command} 2>&1 | tail -n 1"),
            format!("cd a && {command}; mkdir -p b"),
            format!("bash -c '{command}' && git push -u origin a:b"),
            format!("docker exec db sh -c \"{command}\""),
            format!("x=$({command})"),
            format!("Error: Command failed: {command}\nssh -p22 host"),
            format!("Command '{command}' returned non-zero exit status 1."),
            format!(r#"{{"cmd":"ls\n{command}","cwd":"/a"}}"#),
            command.replace(" -", " \\\n  -"),
            serde_json::to_string_pretty(&words).unwrap(),
            serde_json::to_string(&list).unwrap(),
            format!("Command '{}' failed", list.replace('"', "'").replace(',', ", ")),
            list,
        ] {
            for secret in ["sesame", "Pw1!x%é", "123456"] {
                assert_masks(&template, secret);
            }
        }
    }
}

#[test]
fn a_secret_is_masked_whole_however_it_is_quoted() {
    for (template, secret) in [
        ("mysql -p'§' shop", "two words; | & \"more\""),
        (r#"mysql -e "select 1; -- it's" -p"§" shop"#, r#"a\"b c"#),
        ("mysql -p§ shop", r"two\ words\&more"),
        ("Command failed: mysql -p§ shop", "open&sesame;x"),
        ("curl -H 'a; b' -d '{\n}' -u 'me:§' url", "a b:c"),
        ("curl $(cat a | head) -u me:\"§\" url", "a b"),
        (r#"ssh host "mysql -p\"§\" shop""#, "a b"),
        ("sh -c 'mysql -p§ shop'", r"'\''a b'\''"),
        ("sh -c 'mysql -p§ shop'", r#"'"'"'a b'"'"'"#),
        ("openssl passwd -6 -salt ab §", "sesame"),
        ("ConvertTo-SecureString '§' -AsPlainText", "a b"),
        ("curl -H 'X-Auth-Key: §' url", "sesame"),
        ("DB_PASS=§ make", "{a}"),
        ("cut short: sshpass -p '§", "a b"),
        (r#"C:\bin\MySQL.exe -p§"#, "sesame"),
        ("echo '§' | sudo -S ls", "a b"),
        ("echo -n § | docker login -u me --password-stdin", "sesame"),
        ("sudo -S ls <<< '§'", "a b"),
        ("CREATE USER me IDENTIFIED BY '§';", "a b"),
        ("ALTER ROLE me WITH PASSWORD '§';", "a b"),
        (r#"{"password":"§","a":1}"#, r#"a\"b"#),
        ("DB_PASS=§ make", "it's'so"),
        (r#"CREATE USER me IDENTIFIED BY "§";"#, "a b"),
    ] {
        assert_masks(template, secret);
    }
}

#[test]
fn a_flag_is_found_after_any_of_the_shells_syntax() {
    for word in [
        "out-$(date +%s).json",
        "--result-file=db-`date +%F`.sql",
        r#""$(jq -n --arg a "b c" .)""#,
        "\"$(cat <<EOF\n{\"a\": \"b; c\"}\nEOF\n)\"",
        "$(a $(b; c) | d)",
        "'\n{\"a\": 1}'",
        "\"\nSELECT 1;\n\"",
        "--execute='\nSELECT 1;\n'",
    ] {
        assert_masks(&format!("curl -d {word} -u me:§ url"), "sesame");
        assert_masks(&format!("mysql5.7 {word} -p§"), "sesame");
    }
}

#[test]
fn headers_and_what_is_piped_to_a_prompt_are_masked() {
    for (template, secret) in [
        ("curl -H 'Authorization: ApiKey §' url", "sesame"),
        ("curl -H 'Authorization:Basic §' url", "sesame"),
        (r#"{"Authorization": "Bot §"}"#, "sesame"),
        ("curl -H 'Cookie: §' url; ls", "theme=dark; session=sesame"),
        ("curl -H 'Ocp-Apim-Subscription-Key: §' url", "sesame"),
        ("echo § | sudo -u app -k -S ls", "sesame"),
        ("echo § | sudo --stdin ls", "sesame"),
        ("aws configure set aws_secret_access_key § --profile shop", "sesame"),
    ] {
        assert_masks(template, secret);
    }
}

#[test]
fn a_field_is_masked_by_its_name_unless_people_would_group_by_it() {
    for name in ["db_pass", "smtpPass", "dbpw", "env.DB_PASS", "STRIPE_KEY", "http.authorization"] {
        assert_eq!(Secrets::Masked.value(name, "sesame"), REDACTED, "{name}");
    }
    for (name, value) in [("tenant_key", "shop"), ("pass", "second"), ("tests_pass", "true")] {
        assert_eq!(Secrets::Masked.value(name, value), value);
    }
}

#[test]
fn a_variable_is_masked_if_its_name_says_what_it_holds() {
    for name in [
        "STRIPE_KEY",
        "DB_PASS",
        "PASS",
        "KEY",
        "db_pw",
        "smtpPass",
        "MYSQL_PWD",
        "PGPASSWORD",
        "SSHPASS",
        "REDISCLI_AUTH",
        "GITHUB_PAT",
        "SECRET_KEY_BASE",
        "API_KEY_2",
        "PASSWORD_ADMIN",
        "AWS_CREDENTIALS",
        "SMTPPASS",
        "DBPW",
        "DB_PASS_PRODUCTION",
        "db_password_admin",
        "API_KEYS",
        "password",
    ] {
        for template in [
            "NAME=§ make",
            "export NAME='§' && make",
            "docker run -e \"NAME=§\" shop",
            "$env:NAME = \"§\"",
            r#"{"NAME": "§", "a": 1}"#,
            "os.environ['NAME'] = '§'",
            "NAME := \"§\"",
            "NAME\t?=\t§",
            "const NAME: &str = \"§\";",
            "NAME: Optional[str] = '§'",
            r#"{"name":"NAME","value":"§"}"#,
            "- name: NAME\n  value: §",
        ] {
            assert_masks(&template.replace("NAME", name), "sesame");
        }
    }
    assert_masks("environment:\n  DB_PASS: §\n", "sesame");
    assert_masks("define('DB_PASSWORD', '§');", "sesame");
    assert_masks("ENV DB_PASS §\nRUN make", "sesame");
}

#[test]
fn the_same_flags_of_other_programs_and_names_that_only_look_alike_stay() {
    for plain in [
        "mkdir -p build/out",
        "git push -u origin a:b",
        "ssh -p2222 mysql",
        "ssh mongo -p 2222",
        "docker run -u 1000:1000 -p 8080:80 shop",
        "docker run --name mysql -p3306:3306 -e DB=mongo -p 27017:27017 mysql",
        "docker compose -p shop up",
        "docker login registry.example && docker run -p 80 shop",
        "cargo build -p mongo -p shop",
        "cd a && journalctl -u mongo -p err",
        "pytest tests/mongo -p no:cacheprovider",
        "echo hello | sudo -u app tee a",
        "if db_pass == other or db_key::new()",
        "authorization: denied for me",
        "mysql -u root -p shop",
        "mysql -P3306 --port=3306 -h db",
        "mongosh -u me -p --host db",
        "find /var/lib/mysql -print",
        "curl -u me https://a.example | sort -u a:b",
        "sshpass -f file ssh -p 22 host",
        "sshpass -e ssh -p 22 host",
        "unzip -p a.zip; cp a.zip -P b",
        "redis-cli ping\nls -a b",
        "openssl req -keyout a.pem -key b.pem -passin env:NAME",
        "htpasswd -c users me",
        "echo hello | sudo tee a",
        "psql --no-password shop",
        "BYPASS=1 COMPASS=north MONKEY=bars KEYBOARD=us PASSENGER=me make",
        "give KEY=VALUE",
        "sort --key=2 --sort-key=name",
        "SSH_KEY=~/.ssh/id KEY_ID=abcd TOKEN_FILE=token.txt CACHE_KEY=linux-deps",
        "PASS=12 FAIL=0 SKIP_AUTH=always",
        "--- PASS: TestLogin (0.01s)",
        "Please set API_KEY to your key",
        "Access denied for user 'me' (using password: YES)",
    ] {
        assert_eq!(masked(plain), plain);
    }
}

#[test]
fn repeating_a_clue_costs_time_in_proportion() {
    for unit in [
        "curl ",
        "curl '",
        "curl \\\" ' ",
        "mysql -pa&",
        "echo echo | ",
        "a_key=/",
        "a_key=1&",
        "token:",
        "password=token&",
        "bearer auth=",
        "key",
        "<<<",
        "set $(",
        "curl \"$(",
        "cookie: a=b; ",
        "authorization: basic ",
        "--password --no-",
    ] {
        let time_for = |bytes: usize| {
            let text = unit.repeat(bytes / unit.len());
            let time = |_| {
                let start = Instant::now();
                std::hint::black_box(masked(&text));
                start.elapsed()
            };
            (0..3).map(time).min().unwrap()
        };
        // Quadratic time would be 256 times as long.
        assert!(time_for(64 << 10) < 64 * time_for(4 << 10) + Duration::from_millis(50), "{unit}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_precedes_a_command_on_other_lines_its_secret_goes(
        noise in r#"(curl|mysql|echo|set|htpasswd|-u|-p|-b|A_KEY|pass|token|bearer|<<<|é|\\n|[ ='":,|&()\[\]\\\n$a]){0,30}"#,
    ) {
        let text = format!("{noise}\n\nmongo -p sesame");
        prop_assert!(!masked(&text).contains("sesame"), "{}", masked(&text));
    }
}
