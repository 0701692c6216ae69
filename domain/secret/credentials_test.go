package secret_test

import (
	"strings"
	"testing"

	"agentsctl/domain/secret"
)

func TestCredentialsAreKnownByTheirNames(t *testing.T) {
	const value = "s3cr3t-value"
	for name := range strings.FieldsSeq("GITHUB_TOKEN ANTHROPIC_API_KEY AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD DB_PASS SECRET_KEY_BASE " +
		"npm_config__authToken TF_TOKEN_app_terraform_io GH_PAT SENTRY_DSN SLACK_WEBHOOK_URL OPENAI_APIKEY TOKEN2 CLAUDE_CODE_OAUTH_TOKEN") {
		if got := secret.Credentials([]string{name + "=" + value}); len(got) != 1 || got[0] != value {
			t.Errorf("%s: got %q, want its value", name, got)
		}
	}
	for name := range strings.FieldsSeq("PATH PWD OLDPWD GIT_AUTHOR_NAME XAUTHORITY KEYMAP MONKEY COMPASS TOKENIZERS_PARALLELISM MAX_THINKING_TOKENS " +
		"TOKEN_TYPE SSH_AUTH_SOCK GIT_CONFIG_KEY_0 PASSWORD_STORE_DIR GIT_ASKPASS _ AUTH_URL OAUTH_TOKEN_URL CACHE_KEY_PREFIX JWT_ISSUER") {
		if got := secret.Credentials([]string{name + "=" + value}); len(got) != 0 {
			t.Errorf("%s: got %q, want nothing", name, got)
		}
	}
}

func TestCredentialsAreLongAndAreNoPaths(t *testing.T) {
	for pair, want := range map[string]string{
		"KEY=1234567": "", "KEY=ééééééé": "", "KEY=12345678": "12345678",
		"KEY=/etc/ssl/private": "", "KEY=/Users/ann/key": "", "KEY=~/.ssh/id_rsa": "", "KEY=./a/b/c/d": "", "KEY=certs/server.pem": "", `KEY=C:\keys\a`: "",
		"KEY=/K7MDENG/bPxRfiCYz": "/K7MDENG/bPxRfiCYz", "KEY=wJalr/K7MDENG/bPx": "wJalr/K7MDENG/bPx",
		"AUTH=Bearer abcdefghij":                       "Bearer abcdefghij abcdefghij",
		"DATABASE_URL=postgres://app:p%40ssword1@db/x": "p%40ssword1",
		"POSTGRES_PASSWORD=postgres":                   "", "PGPASSWORD=Password": "", "DATABASE_URL=postgres://keycloak:keycloak@db/": "",
		"DATABASE_URL=postgres://app:s3cr%t#p@ss@db/x":                                            "s3cr%t#p@ss",
		"GOPROXY=https://a.example/,https://me:abcdefgh@b.example/|https://me:ijklmnop@c.example": "abcdefgh ijklmnop",
		"REPO=https://0123456789abcdefghij@example.com/a":                                         "0123456789abcdefghij", "REPO=ssh://deployment@example.com/a": "",
		"STORAGE=AccountName=storage1;AccountKey=K7MDENG/bPx==;EndpointSuffix=example.com": "K7MDENG/bPx==", "DB=Server=db; Password=abcdefgh": "abcdefgh",
		`DB=Password="quoted;pass";a=b`: "quoted;pass", "DB=PWD={braced-pass}": "braced-pass", "DB=app:abcdefgh@tcp(db:3306)/x": "abcdefgh",
		"DB=host=db password=abcdefgh dbname=x": "abcdefgh dbname=x abcdefgh", "DB=jdbc:postgresql://db/x?user=a&password=abcdefgh": "abcdefgh",
		"DB=db:6379,password=abcdefgh,ssl=true": "abcdefgh,ssl=true abcdefgh", "MAKEFLAGS= PWD=/home/app/src": "",
		"DB=Password=/slashsecret;": "/slashsecret", `DB=password='it\'s-secret'`: `it\'s-secret it's-secret`, "DB=PWD={ab}}cdefgh};": "ab}}cdefgh ab}cdefgh",
		"DATABASE_URL=postgres://postgres:postgres@db/": "", "HOME_PAGE=https://example.com/a:bcdefghijk@l": "",
	} {
		if got := strings.Join(secret.Credentials([]string{pair}), " "); got != want {
			t.Errorf("%s: got %q, want %q", pair, got, want)
		}
	}
}
