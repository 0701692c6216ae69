package confine

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentsctl/domain/lazy"
	"agentsctl/domain/run"
)

// credentialNames are the variables that hold git's, clouds' and trackers' credentials, or lead to a program that has them.
// The keys of model providers are not among them, since an agent's CLI needs those.
const credentialNames = `(?:GH|GITHUB|GITLAB|GL|GLAB|GITEA|FORGEJO|CODEBERG|BITBUCKET|GIT|PLANE|JIRA|ATLASSIAN|LINEAR|CI_JOB|CI_REGISTRY|` +
	`AZURE_DEVOPS|CLOUDFLARE|CF|DIGITALOCEAN|DO|HCLOUD|HEROKU|LINODE|VERCEL|NETLIFY|FLY|PULUMI|TFE|VAULT|NOMAD|CONSUL|DOCKER|DOCKERHUB|OP)_` +
	`(?:\w+_)?(?:TOKEN|PAT|PASSWORD|SECRET|API_KEY)|` +
	`AWS_(?:ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|SECURITY_TOKEN|WEB_IDENTITY_TOKEN_FILE|CONTAINER_\w+)|` +
	`(?:AZURE|ARM)_(?:CLIENT_SECRET|CLIENT_CERTIFICATE_\w+|PASSWORD|ACCESS_KEY|SAS_TOKEN|STORAGE_KEY|STORAGE_CONNECTION_STRING|FEDERATED_TOKEN_FILE)|` +
	`GOOGLE_(?:APPLICATION_CREDENTIALS|CREDENTIALS|OAUTH_ACCESS_TOKEN)|CLOUDSDK_AUTH_\w+|TF_TOKEN_\w+|OP_SESSION_\w+|DOCKER_AUTH_CONFIG|` +
	`ACTIONS_(?:RUNTIME|ID_TOKEN_REQUEST)_TOKEN|SYSTEM_ACCESSTOKEN`

var (
	credentialVariable = lazy.Regexp(`^(?i:` + credentialNames + `|SSH_AUTH_SOCK|SSH_AGENT_PID|SSH_ASKPASS|GIT_ASKPASS|VSCODE_GIT_\w+|` +
		`GPG_AGENT_INFO|DBUS_SESSION_BUS_ADDRESS|DOCKER_HOST|CONTAINER_HOST|GIT_CONFIG_PARAMETERS)$`)
	// setsCredential matches a line of a start-up file, in the syntax of any common shell.
	setsCredential = lazy.Regexp(`(?m)^[^#\n]*\b(?:` + credentialNames + `)[= ]`)
)

// environment holds variables by their names.
type environment map[string]string

func environmentOf(pairs []string) environment {
	env := environment{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

func (e environment) list() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		pairs = append(pairs, name+"="+e[name])
	}
	return pairs
}

// dir returns the path that a variable holds, or else the fallback.
func (e environment) dir(variable, fallback string) string {
	if filepath.IsAbs(e[variable]) {
		return e[variable]
	}
	return fallback
}

func (e environment) runtimeDir() string {
	return e.dir("XDG_RUNTIME_DIR", "/run/user/"+strconv.Itoa(os.Getuid()))
}

// Environ returns the environment of a confined run. It lacks known credentials, except those that the command names.
func Environ(pairs []string, command run.Command) []string {
	env, own := environmentOf(pairs), environmentOf(command.Env)
	maps.DeleteFunc(env, func(name, _ string) bool {
		_, given := own[name]
		given = given || slices.Contains(command.Secrets, name) || slices.Contains(command.Allow.Env, name)
		return !given && credentialVariable().MatchString(name)
	})
	// The run cannot reach a signing key, so a commit that git tried to sign would fail.
	settings := append(env.takeGitSettings(own), gitSetting{"commit.gpgsign", "false"}, gitSetting{"tag.gpgsign", "false"})
	for i, setting := range settings {
		env["GIT_CONFIG_KEY_"+strconv.Itoa(i)] = setting.key
		env["GIT_CONFIG_VALUE_"+strconv.Itoa(i)] = setting.value
	}
	env["GIT_CONFIG_COUNT"] = strconv.Itoa(len(settings))
	return env.list()
}

type gitSetting struct{ key, value string }

// takeGitSettings removes the variables that hold git's settings, and returns those settings that are the command's own or hold no credential.
func (e environment) takeGitSettings(own environment) (settings []gitSetting) {
	count, _ := strconv.Atoi(cmp.Or(e["GIT_CONFIG_COUNT"], "0"))
	for i := range min(count, len(e)) {
		key, value := "GIT_CONFIG_KEY_"+strconv.Itoa(i), "GIT_CONFIG_VALUE_"+strconv.Itoa(i)
		line := e[key] + "=" + e[value]
		if own[key] != "" || scrubGitLine(line) == line {
			settings = append(settings, gitSetting{e[key], e[value]})
		}
		delete(e, key)
		delete(e, value)
	}
	return settings
}
