// Package secret finds credentials among environment variables, and masks their values in text.
//
// Masking catches accidents, such as a failing tool that prints its key. It cannot stop a program that means to disguise a value.
package secret

import (
	"slices"
	"strings"
	"unicode/utf8"

	"agentsctl/domain/lazy"
)

// shortestGuess is the length below which a value that nobody declared is not masked, since it would be found in unrelated text.
const shortestGuess = 8

// A variable's name is split into words at everything but letters.
var (
	// credentialEndings also count as the end of a longer word, as in PGPASSWORD.
	credentialEndings = []string{
		"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS",
		"APIKEY", "ACCESSKEY", "AUTHKEY", "PRIVATEKEY", "SECRETKEY", "SSHPASS",
	}
	// credentialWords count only alone, or MONKEY and COMPASS would be credentials.
	credentialWords = []string{"KEY", "KEYS", "PASS", "PWD", "PAT", "AUTH", "AUTHORIZATION", "BEARER", "COOKIE", "CREDS", "DSN", "JWT", "WEBHOOK"}
	// settingWords end the name of a setting that is about a credential, as in TOKEN_TYPE.
	settingWords = []string{
		"ALGORITHM", "AUDIENCE", "BACKEND", "CMD", "COMMAND", "DIR", "DOMAIN", "EMAIL", "ENABLED", "ENDPOINT", "FILE", "FORMAT", "HELPER", "HOST",
		"ISSUER", "LIMIT", "METHOD", "MODE", "MS", "NAME", "PATH", "PREFIX", "PROVIDER", "REALM", "REGION", "SCHEME", "SCOPE", "SERVER", "SOCK",
		"STORE", "STRATEGY", "TIMEOUT", "TTL", "TYPE", "USER", "USERNAME",
	}
	// settingEndings name the address of a login service. Other addresses, such as a webhook's, can be credentials.
	settingEndings = []string{"AUTH_URL", "AUTH_URI", "TOKEN_URL", "TOKEN_URI"}
	// commonValues are what development set-ups use for a password. They protect nothing, and are words that ordinary output has too.
	commonValues = []string{"changeme", "development", "disabled", "localhost", "minioadmin", "password", "placeholder", "postgres", "undefined"}
)

// pathText matches a path. Base64 can begin with a slash too, so what follows the first slash has to look like a directory's name.
var pathText = lazy.Regexp(`^(~|\.\.?)[/\\]|^[A-Za-z]:[/\\]|^\\\\\w|^/\.?[A-Za-z][a-z0-9._-]*(/|$)|^/?([\w.-]+/)+[\w.-]*\.[a-z][a-z0-9]{1,4}$`)

// Credentials returns the values in NAME=value pairs that are to be masked although nobody declared them: those of variables whose
// names mark them as credentials, and the passwords and tokens in URLs and connection strings.
func Credentials(environ []string) (values []string) {
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		value = strings.TrimSpace(value)
		if namesCredential(name) && !pathText().MatchString(value) {
			values = append(values, value)
			// A header's value is also printed without its scheme.
			if scheme, token, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "Basic") {
				values = append(values, token)
			}
		}
		values = slices.Concat(values, inURLs(value), inConnectionString(value))
	}
	return slices.DeleteFunc(values, func(value string) bool {
		return !LongEnough(value) || slices.Contains(commonValues, strings.ToLower(value))
	})
}

// LongEnough reports whether a value is unlikely to be found in unrelated text.
func LongEnough(value string) bool { return utf8.RuneCountInString(value) >= shortestGuess }

func namesCredential(name string) bool {
	name = strings.ToUpper(name)
	words := strings.FieldsFunc(name, func(c rune) bool { return c < 'A' || c > 'Z' })
	if len(words) == 0 || slices.Contains(settingWords, words[len(words)-1]) || name == "PWD" || strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	if slices.ContainsFunc(settingEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(credentialWords, word) ||
			slices.ContainsFunc(credentialEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
	})
}

// urlLogin matches the user and the password of a URL. It is laxer than url.Parse, because people do not escape their passwords, and
// because a variable may hold several URLs.
var urlLogin = lazy.Regexp(`://([^\s/:]*)(?::([^\s/]*))?@`)

// shortestToken is the length from which a URL's user is taken for a token, as forges let one be given.
const shortestToken = 20

// inURLs returns the credentials of the URLs in a value, as they are written there. A password that is the user's name too,
// as in keycloak:keycloak@, is no secret, and masking it would hide a common word.
func inURLs(value string) (found []string) {
	if !strings.Contains(value, "://") {
		return nil
	}
	for _, match := range urlLogin().FindAllStringSubmatch(value, -1) {
		user, password := match[1], match[2]
		switch {
		case len(user) >= shortestToken && (password == "" || password == "x-oauth-basic"):
			found = append(found, user)
		case password != user:
			found = append(found, password)
		}
	}
	return found
}

// connectionPassword matches the credential in a connection string of ODBC, .NET, Azure, libpq, JDBC or Go's MySQL driver. One that
// is not quoted ends at a semicolon in some of those, and at a space, a comma or an ampersand in others.
var connectionPassword = lazy.Regexp(`(?i)(?:^|[;,&?\s])(password|pwd|accountkey|sharedaccesskey)\s*=\s*` +
	`(?:"((?:[^"]|"")*)"|'((?:[^'\\]|\\.|'')*)'|\{((?:[^}]|\}\})*)\}|(([^;,&\s]*)[^;]*))|^[\w.-]+:(\S+)@(?:tcp|unix)\(`)

// connectionEscapes undoes the ways in which those formats write a quote within a quoted value.
var connectionEscapes = strings.NewReplacer(`""`, `"`, `''`, `'`, `\'`, `'`, `\\`, `\`, `}}`, `}`)

func inConnectionString(value string) (found []string) {
	lower := strings.ToLower(value)
	if !slices.ContainsFunc([]string{"password", "pwd", "key", "@tcp(", "@unix("}, func(word string) bool { return strings.Contains(lower, word) }) {
		return nil // Most launches need not compile the pattern.
	}
	for _, match := range connectionPassword().FindAllStringSubmatch(value, -1) {
		for _, written := range match[2:] {
			if match[1] != "PWD" || !pathText().MatchString(written) { // Tools pass the working directory on under that name.
				found = append(found, written, connectionEscapes.Replace(written))
			}
		}
	}
	return slices.Compact(found)
}

// Values returns the values that NAME=value pairs give to the names, whatever they look like.
func Values(environ, names []string) (values []string) {
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); slices.Contains(names, name) {
			values = append(values, value)
		}
	}
	return values
}
