//! Secrets that their own form, or the command around them, gives away.

pub struct Pattern {
    pub kind: &'static str,
    /// Every match begins with one of these.
    pub starts: &'static [&'static str],
    /// The secret is the last group that matched, or else the whole match.
    pub regex: &'static str,
    /// Issued by a provider, rather than chosen by a person.
    pub is_token: bool,
    pub any_case: bool,
    /// May begin in the middle of a word.
    pub any_place: bool,
    /// If there are any, every match is on one line and has one of these. They spare a common start its regex.
    pub needs: &'static [&'static str],
}

const fn token(kind: &'static str, starts: &'static [&'static str], regex: &'static str) -> Pattern {
    Pattern { kind, starts, regex, is_token: true, any_case: false, any_place: false, needs: &[] }
}

const fn phrase(kind: &'static str, starts: &'static [&'static str], regex: &'static str) -> Pattern {
    Pattern { kind, starts, regex, is_token: false, any_case: true, any_place: false, needs: &[] }
}

/// A command whose option takes a password, quoted or bare.
macro_rules! option {
    ($starts:expr, $before:literal $(, $after:literal)?) => {{
        let regex = concat!($before, r#"(?:'([^'\n]+)'|\\?"([^"\\\n]+)\\?"|([^\s'"`;&|<>()\\-][^\s'"`;&|<>()\\]*))"# $(, $after)?);
        Pattern { any_case: false, ..phrase("PASSWORD", $starts, regex) }
    }};
}

#[rustfmt::skip]
pub const PATTERNS: &[Pattern] = &[
    // Model providers.
    token("ANTHROPIC_KEY", &["sk-ant-"], r"sk-ant-[\w-]{16,}"),
    token("OPENROUTER_KEY", &["sk-or-"], r"sk-or-[\w-]{16,}"),
    token("API_KEY", &["sk-"], r"sk-[\w-]{20,}"),
    token("API_KEY", &["gsk_", "xai-", "pplx-", "r8_", "nvapi-", "tvly-", "pcsk_", "lsv2_", "csk-"], r"[a-z0-9]+[_-][\w-]{30,}"),
    token("HUGGING_FACE_TOKEN", &["hf_"], r"hf_[A-Za-z0-9]{30,}"),
    // Code hosts and registries.
    token("GITHUB_TOKEN", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], r"(?:gh._|github_pat_)\w{20,}"),
    token("GITLAB_TOKEN", &["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-", "glsoat-"], r"[a-z]+-[\w-]{20,}(?:\.\w+\.\w+)?"),
    token("ATLASSIAN_TOKEN", &["ATATT3", "ATCTT3", "ATBB"], r"AT[\w=-]{28,}"),
    token("NPM_TOKEN", &["npm_"], r"npm_[A-Za-z0-9]{30,}"),
    token("PYPI_TOKEN", &["pypi-Ag"], r"pypi-Ag[\w-]{30,}"),
    token("REGISTRY_TOKEN", &["rubygems_", "dckr_pat_", "dckr_oat_", "CLOJARS_", "AKCp"], r"(?:rubygems_|dckr_.at_|CLOJARS_|AKCp)[\w-]{26,}"),
    // Clouds and infrastructure.
    token("AWS_KEY_ID", &["AKIA", "ASIA", "ABIA", "ACCA"], r"[A-Z0-9]{20}\b"),
    token("AWS_TOKEN", &["IQoJb3JpZ2lu", "FwoGZXIvYXdz", "ABSKQmVk"], r"[A-Za-z0-9+/=]{60,}"),
    token("GOOGLE_KEY", &["AIza", "GOCSPX-"], r"(?:AIza|GOCSPX-)[\w-]{24,}"),
    token("GOOGLE_TOKEN", &["ya29.", "1//0"], r"(?:ya29\.|1//0)[\w.-]{24,}"),
    token("ALIBABA_KEY_ID", &["LTAI"], r"LTAI[A-Za-z0-9]{16,}"),
    token("DIGITALOCEAN_TOKEN", &["dop_v1_", "doo_v1_", "dor_v1_"], r"do._v1_[a-f0-9]{40,}"),
    token("VAULT_TOKEN", &["hvs.", "hvb."], r"hv.\.[\w-]{24,}"),
    token("AGE_KEY", &["AGE-SECRET-KEY-1"], r"AGE-SECRET-KEY-1[A-Z0-9]{40,}"),
    token("DATABRICKS_TOKEN", &["dapi"], r"dapi[a-f0-9]{32,}(?:-\d)?"),
    token("DOPPLER_TOKEN", &["dp.pt.", "dp.st.", "dp.sa."], r"dp\.[\w.-]{40,}"),
    token("TAILSCALE_KEY", &["tskey-"], r"tskey-[\w-]{20,}"),
    token("TOKEN", &["pul-", "sbp_", "sb_secret_", "nfp_", "fo1_", "fm2_", "HRKU-", "pscale_", "ops_eyJ", "bkua_", "CCIPAT_"], r"[\w+/=-]{36,}"),
    Pattern { any_place: true, ..token("TERRAFORM_TOKEN", &[".atlasv1."], r"\.atlasv1\.([\w=-]{40,})") },
    // Payments, messages and other services.
    token("STRIPE_KEY", &["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], r"(?:.k_...._|whsec_)[A-Za-z0-9]{10,}"),
    token("SQUARE_TOKEN", &["sq0atp-", "sq0csp-"], r"sq0...-[\w-]{22,}"),
    token("SHOPIFY_TOKEN", &["shpat_", "shpca_", "shppa_", "shpss_"], r"shp.._[a-fA-F0-9]{32,}"),
    token("SLACK_TOKEN", &["xox", "xapp-"], r"(?:xox[abcdeoprs](?:\.xox.)?|xapp)-[\w-]{10,}"),
    token("SENDGRID_KEY", &["SG."], r"SG\.[\w-]{16,}\.[\w-]{16,}"),
    token("TOKEN", &["lin_api_", "ntn_", "PMAK-", "glsa_", "glc_", "sntrys_", "sntryu_", "NRAK-", "figd_", "xkeysib-", "sqp_", "squ_", "phx_"], r"[\w+/=-]{30,}"),
    token("WEBHOOK", &["hooks.slack.com/"], r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})"),
    token("WEBHOOK", &["api/webhooks/"], r"api/webhooks/\d+/([\w-]{30,})"),
    Pattern { any_place: true, ..token("TELEGRAM_TOKEN", &[":AA"], r":(AA[\w-]{32,})") },
    token("JWT", &["eyJ"], r"eyJ[\w-]{8,}(?:\.[\w-]{2,}){1,4}|eyJ[\w-]{150,}"),
    token("PRIVATE_KEY", &["LS0tLS1CRUdJTi"], r"[A-Za-z0-9+/=]{100,}"),
    // Addresses and headers.
    Pattern { any_place: true, needs: &["@"], ..phrase("PASSWORD", &["://"], r#"://[^\s:/'"`<>]*:([^\s/'"`<>\\]+)@|://([\w-]{20,})@|://[\w.-]*:(\d*[^\d\s/$@'"`<>;|&\\][^\s@'"`<>;|&\\]*)@"#) },
    phrase("SIGNATURE", &["sig=", "signature="], r"[a-z]+=([\w%+/=-]{24,})"),
    phrase("TOKEN", &["authorization"], r#"authorization\\?["']?\]?\s*[:=,]\s*\\?["']?(?:(?:bearer|basic|token|bot|apikey|api-key|key|negotiate)\s+([\w.~+/=:-]{6,})|([\w.~+/=-]*\d[\w.~+/=-]{12,}))"#),
    Pattern { any_case: true, ..token("TOKEN", &["bearer "], r"bearer +([\w.~+/=-]{16,})") },
    Pattern { any_case: true, ..token("TOKEN", &["basic "], r"basic +([A-Za-z0-9+/]{10,}==?)") },
    phrase("COOKIE", &["cookie"], r#"cookie\\?["']?:\s*\\?["']?([\w.-]+=[\w.%+/=:~-]+(?:; ?[\w.-]+=[\w.%+/=:~-]*)*)"#),
    // Commands.
    phrase("PASSWORD", &["curl "], r#"curl (?:(?:[^\n;|&]|\\\n)*? )?(?-i:-[a-zA-Z]*u ?|--(?:proxy-)?user[ =])\\?["']?[^\s:'"/]*:([^\s'"`;&|<>()\\]+)"#),
    option!(&["mysql", "mariadb"], r"[a-z-]+ (?:[^\n;|&]*? )?-p"),
    option!(&["sshpass "], r"sshpass +-p ?"),
    option!(&["login ", "mongo"], r"(?:login|mongo[a-z]*) (?:[^\n;|&]*? )?-p +"),
    option!(&["redis-cli "], r"redis-cli (?:[^\n;|&]*? )?-a +"),
    option!(&["sqlcmd "], r"sqlcmd (?:[^\n;|&]*? )?-P ?"),
    option!(&["pass pass:", "passin pass:", "passout pass:"], r"[a-z]+ pass:"),
    option!(&["secret set "], r"secret set (?:[^\n;|&]*? )?(?:--body[ =]|-b ?|--value[ =])"),
    option!(&["secret-string", "put-parameter "], r"(?:secret-string|put-parameter (?:[^\n;|&]*? )?--value)[ =]"),
    option!(&["password-stdin", "with-token"], r"[a-z-]+ [^\n;|&<]*<<< *"),
    Pattern { needs: &["--password-stdin", "--with-token", "sudo -S", "secret set ", "chpasswd"], ..option!(&["echo ", "printf "], r#"[a-z]+ +(?:-n +|["']?%s["']? +)?"#, r" *\|[^\n;|&]*(?:--password-stdin|--with-token|sudo -S|secret set |chpasswd)") },
    phrase("PASSWORD", &["identified by", "password '"], r"(?:identified by|password) +'([^'\s]+)'"),
];
