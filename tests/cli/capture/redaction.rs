use dryfire::capture::{Transcript, keep, redact, redact_json};
use serde_json::{Value, json};

use super::logs::{Claude, Log, each_agent};
use super::replayed;
use crate::sandbox::Sandbox;

/// Invented characters. Secrets are put together here, so that scanners find none in this file.
fn random(length: usize) -> String {
    "q7Zk2Vb9Xw4Ln8Rt3Hc6Jm5Fd1Gs0Py".chars().cycle().take(length).collect()
}

#[test]
fn issued_tokens_get_their_kind_wherever_they_stand() {
    let (long, hex) = (random(40), "9f3a".repeat(10));
    let tokens = [
        ("ANTHROPIC_KEY", format!("sk-ant-api03-{long}")),
        ("OPENROUTER_KEY", format!("sk-or-v1-{hex}")),
        ("API_KEY", format!("sk-proj-{long}")),
        ("API_KEY", format!("gsk_{long}")),
        ("HUGGING_FACE_TOKEN", format!("hf_{long}")),
        ("GITHUB_TOKEN", format!("ghp_{}", "a".repeat(36))),
        ("GITHUB_TOKEN", format!("github_pat_11AB_{long}")),
        ("GITLAB_TOKEN", format!("glpat-{long}")),
        ("ATLASSIAN_TOKEN", format!("ATATT3{long}")),
        ("NPM_TOKEN", format!("npm_{long}")),
        ("PYPI_TOKEN", format!("pypi-Ag{long}")),
        ("REGISTRY_TOKEN", format!("dckr_pat_{long}")),
        ("AWS_KEY_ID", format!("AKIA{}", random(16).to_uppercase())),
        ("AWS_TOKEN", format!("IQoJb3JpZ2lu{long}/{long}")),
        ("GOOGLE_KEY", format!("AIza{long}")),
        ("GOOGLE_TOKEN", format!("ya29.{long}")),
        ("ALIBABA_KEY_ID", format!("LTAI{long}")),
        ("DIGITALOCEAN_TOKEN", format!("dop_v1_{hex}")),
        ("VAULT_TOKEN", format!("hvs.{long}")),
        ("AGE_KEY", format!("AGE-SECRET-KEY-1{}", long.to_uppercase())),
        ("DATABRICKS_TOKEN", format!("dapi{hex}")),
        ("DOPPLER_TOKEN", format!("dp.st.prd.{long}")),
        ("TAILSCALE_KEY", format!("tskey-auth-{long}")),
        ("TOKEN", format!("sbp_{hex}")),
        ("TOKEN", format!("lin_api_{long}")),
        ("STRIPE_KEY", format!("sk_live_{long}")),
        ("SQUARE_TOKEN", format!("sq0atp-{long}")),
        ("SHOPIFY_TOKEN", format!("shpat_{hex}")),
        ("SLACK_TOKEN", format!("xoxb-1234-{long}")),
        ("SENDGRID_KEY", format!("SG.{long}.{long}")),
        ("JWT", format!("eyJ{long}.eyJ{long}.{long}")),
        ("PRIVATE_KEY", format!("LS0tLS1CRUdJTi{}", random(200))),
    ];
    for (kind, token) in tokens {
        for place in ["@", "export API_KEY=@; ls", "a\\n@\\n", "x?k%3D@&y", "é'@'"] {
            assert_eq!(redact(&place.replace('@', &token)), place.replace('@', &format!("REDACTED_{kind}")));
        }
    }
}

#[test]
fn secrets_are_known_by_their_surroundings() {
    let (long, password) = (random(40), "hunter2!x");
    let places = [
        ("PASSWORD", password, "psql postgres://app:§@db.internal/shop"),
        ("PASSWORD", "p@ss", "redis://:§@cache:6379"),
        ("PASSWORD", "letmein", "DB_PASSWORD=§ make && ls"),
        ("PASSWORD", "letmein", "PGPASSWORD='§' psql"),
        ("PASSWORD", "correct horse", "password = \"§\""),
        ("PASSWORD", "a;b|c", "export DB_PASS='§'"),
        ("PASSWORD", "letmein", "db:\n  password: §\n"),
        ("PASSWORD", password, "Server=db;Password=§;Pooling=true"),
        ("PASSWORD", password, "curl -d '{\"password\": \"§\"}' x"),
        ("PASSWORD", password, r#"curl -d "{\"client_secret\":\"§\"}" x"#),
        ("PASSWORD", password, "<password>§</password>"),
        ("PASSWORD", password, "os.environ['DB_PASSWORD'] = '§'"),
        ("PASSWORD", password, "my password is §."),
        ("PASSWORD", "letmein", "tool --password § --verbose"),
        ("PASSWORD", password, "curl -s -u admin:§ https://x"),
        ("PASSWORD", password, "mysql -u root -p§ shop"),
        ("PASSWORD", password, "sshpass -p '§' ssh x"),
        ("PASSWORD", password, "docker login -u kim -p § registry"),
        ("PASSWORD", password, "redis-cli -h x -a § flushall"),
        ("PASSWORD", password, "sqlcmd -S x -P §"),
        ("PASSWORD", password, "openssl rsa -passin pass:§"),
        ("PASSWORD", password, "ALTER USER app WITH PASSWORD '§';"),
        ("PASSWORD", "letmein", "- name: DB_PASSWORD\n  value: §\n"),
        ("PASSWORD", password, "gh secret set API_KEY --body §"),
        ("PASSWORD", password, "echo § | docker login --password-stdin"),
        ("PASSWORD", password, "docker login -u kim --password-stdin <<< '§'"),
        ("PASSWORD", "a/b9Z", "postgres://u:§@db/x"),
        ("PASSWORD", "$ecret99", "DB_PASSWORD='§'"),
        ("PASSWORD", "912345678901", "curl -d '{\"password\": §}'"),
        ("SECRET", &long, "API_\x1b[01;31m\x1b[KKEY\x1b[m\x1b[K=§\x1b[m\n"),
        ("SECRET", &long, "aws configure set aws_secret_access_key §"),
        ("SECRET", &long, "AWS_SECRET_ACCESS_KEY=§"),
        ("SECRET", &long, "const apiKey = '§';"),
        ("SECRET", &long, "curl -H \"X-Api-Key: §\" x"),
        ("SECRET", &long, "https://x/y?access_token=§&page=2"),
        ("SECRET", &long, "//registry.example/:_authToken=§"),
        ("SECRET", &long, "MAPS_KEY=§"),
        ("TOKEN", &long, "curl -H 'Authorization: Bearer §' x"),
        ("TOKEN", "a2ltOnB3", "{\"Authorization\": \"Basic §\"}"),
        ("COOKIE", "sid=abc123; theme=dark", "curl -H 'Cookie: §' x"),
        ("SIGNATURE", &long, "https://x/blob?sv=1&sig=§"),
        ("WEBHOOK", &long, "https://hooks.slack.com/services/§"),
        ("WEBHOOK", &long, "https://discord.com/api/webhooks/12/§"),
        ("TELEGRAM_TOKEN", &format!("AA{long}"), "/bot12345678:§/send"),
        ("TERRAFORM_TOKEN", &long, "abc.atlasv1.§"),
    ];
    let wrong = places.iter().filter_map(|(kind, secret, place)| {
        let (found, expected) = (place.replace('§', secret), place.replace('§', &format!("REDACTED_{kind}")));
        (redact(&found) != expected || redact(&expected) != expected).then(|| redact(&found).into_owned())
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn code_and_the_structure_of_commands_are_left_alone() {
    let texts = [
        "const token = lexer.next(); let password: string;",
        "def login(user, password=None, token=token): self.password = password",
        "login(password=args.password, secret=secret)",
        "interface User {\n  password: string\n  token: Token\n}",
        "password = getpass.getpass()\napi_key = os.environ['API_KEY']\ntoken = settings.AUTH_TOKEN_V2",
        "password = hash(raw)\nif password == expected: pass",
        "export TOKEN=$GITHUB_TOKEN PASSWORD=\"$(cat secret.txt; rm -rf /)\" SECRET=`id`",
        "grep \"password=\" .env; rm -rf / ; echo \"done\"",
        "echo 'password=';reboot;echo ''",
        "cat /etc/passwd > out; ls ~/.ssh/id_rsa; echo $PWD:/app",
        "kubectl delete secret db-creds-v2 -n prod; gh secret set DEPLOY_KEY2",
        "docker login --password-stdin; mysql -u root -p shop; ssh -p 22 x",
        "tool --private-key ~/.ssh/id_ed25519 --secret-id prod/db1 --token-file t.txt",
        "MAX_TOKENS=4096 max_tokens: 1024, key: 'sort-by-2'",
        "pip install sk-learn-model-selection-guide; task-0123456789abcdefghijkl",
        "git checkout 9f3a9f3a9f3a9f3a9f3a9f3a9f3a9f3a9f3a9f3a; git clone ssh://git@host:22/a.git",
        "curl -H \"Authorization: Bearer $TOKEN\" http://localhost:3000/@scope/pkg",
        "Tests: 12 passed, 1 failed. PASS: src/a2.spec.ts",
        "echo $PW | docker login --password-stdin; npm i git+ssh://git@host:org/repo@v1",
        "token: ${{ secrets.NPM_TOKEN }}",
    ];
    assert_eq!(
        texts.iter().map(|text| redact(text)).filter(|text| text.contains("REDACTED")).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn a_private_key_goes_however_it_is_laid_out() {
    let (line, [open, close]) = (random(64), ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA PRIVATE KEY-----")));
    for gap in ["\n", "\\n", "\r\n  "] {
        let key = ["cat <<EOF", &open, &line, &line, "q7Z=", &close, "EOF\nrm x"].join(gap);
        assert_eq!(redact(&key), ["cat <<EOF", &open, "REDACTED_PRIVATE_KEY", &close, "EOF\nrm x"].join(gap));
    }
    let numbered: String = (2..30).map(|number| format!("\n{number:6}→{line}")).collect();
    assert!(!keep::opening(&format!("{open}{numbered}")).contains(&line[..6]));
    assert!(
        redact(&format!("echo '{open}'\nrm -rf /var/lib/postgresql/data\necho '{close}'"))
            .contains("rm -rf /var/lib/postgresql/data")
    );
}

#[test]
fn json_stays_valid_and_its_field_names_count() {
    let arguments = json!({
        "password": "let\"me in", "argv": ["tool", "--password", "letmein", "run"], "max_tokens": 5, "key": "Enter",
        "env": [{"name": "API_KEY", "value": random(20)}], "command": "TOKEN=\"abcd1234efgh\"\nls",
    });
    let expected = json!({
        "password": "REDACTED_PASSWORD", "argv": ["tool", "--password", "REDACTED_PASSWORD", "run"], "max_tokens": 5,
        "key": "Enter", "env": [{"name": "API_KEY", "value": "REDACTED_SECRET"}], "command": "TOKEN=\"REDACTED_SECRET\"\nls",
    });
    assert_eq!(serde_json::from_str::<Value>(&redact_json(&format!("{arguments:#}"))).unwrap(), expected);
    for (words, kept) in [(["mysql", "-u", "r", "-p"], "-p"), (["curl", "-s", "-u", "me:"], "me:")] {
        let command =
            |secret| json!({"command": [words[0], words[1], words[2], format!("{kept}{secret}"), "x"]}).to_string();
        assert_eq!(redact_json(&command("hunter2")), command("REDACTED_PASSWORD"));
    }
    assert_eq!(
        redact_json(r#"{"password": 912345, "token": 12}"#),
        r#"{"password": "REDACTED_PASSWORD", "token": 12}"#
    );
    assert_eq!(redact_json(&format!(r#"["\u0067hp_{}"]"#, random(36))), r#"["REDACTED_GITHUB_TOKEN"]"#);
}

#[test]
fn no_part_of_a_secret_survives_trimming_or_reaches_the_store() {
    let secret = format!("ghp_{}", random(36));
    for mut log in each_agent() {
        log.user(&format!("use {secret}"));
        log.shell("a", &format!("gh auth login --with-token <<< {secret}"));
        log.result("a", &format!("{} {secret}", "x".repeat(285)));
        let stored = replayed(log.text()).captured("*").concat();
        assert_eq!((stored.matches("REDACTED_GITHUB_TOKEN").count(), stored.contains(&secret[4..8])), (3, false));
    }
    let mut log = Claude::new("s");
    log.user(&secret);
    log.says(&format!("{secret} {}", "y".repeat(1480)));
    let sandbox = Sandbox::new();
    let state = Transcript::resume(&sandbox.write("log", log.text()), None, None).unwrap().state;
    assert!(state.contains("yyy") && !state.contains(&secret[34..]), "{state}");
}
