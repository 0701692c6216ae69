package confine

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// These hold credentials, or are agentsctl's own. Each list is within the directory that its name says.
var (
	privateInHome = []string{
		".ssh", ".gnupg", ".git-credentials", ".git-credential-cache", ".netrc", ".password-store", ".1password", ".pgpass", ".my.cnf",
		".aws", ".azure", ".gsutil", ".boto", ".s3cfg", ".oci", ".kube", ".docker/config.json", ".vault-token", ".fly", ".pulumi/credentials.json",
		".terraformrc", ".terraform.d/credentials.tfrc.json", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials",
		".bash_history", ".zsh_history", ".mozilla", ".thunderbird", ".agentsctl", ".cache/git/credential", ".cache/huggingface/token",
	}
	privateInConfig = []string{
		"git/credentials", "gh", "hub", "glab-cli", "tea", "gcloud", "doctl", "hcloud", "rclone", "op", "sops", "containers/auth.json",
		"google-chrome", "chromium", "BraveSoftware", "agentsctl",
	}
	privateInData    = []string{"keyrings", "kwalletd", "fish/fish_history", "com.vercel.cli"}
	privateInRuntime = []string{"containers", "podman", "gnupg", "keyring", "systemd"}
	privateInSystem  = []string{"/etc/agentsctl", "/var/lib/agentsctl", "/etc/shadow", "/etc/ssl/private", "/run/secrets", "/run/credentials", "/run/podman"}
	// privateByVariable names variables that hold a path, or a list of them.
	privateByVariable = []string{
		"AGENTSCTL_HOME", "AGENTSCTL_CONTEXT", "SSH_AUTH_SOCK", "GNUPGHOME", "NETRC", "GH_CONFIG_DIR", "KUBECONFIG", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE",
		"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG",
		"AZURE_CONFIG_DIR", "AZURE_FEDERATED_TOKEN_FILE", "PASSWORD_STORE_DIR",
	}
	// startupFiles are hidden only if they set a credential.
	startupFiles = []string{
		".profile", ".bash_profile", ".bash_login", ".bashrc", ".bashrc.d/*", ".zshenv", ".zprofile", ".zshrc", ".zlogin", ".*.local", ".env", ".envrc",
		".secrets", ".pam_environment", ".config/fish/config.fish", ".config/fish/conf.d/*", ".config/environment.d/*",
	}
)

func (p *planner) hideCredentials() {
	for _, home := range p.homes() {
		p.hideIn(home, privateInHome...)
		p.hideIn(filepath.Join(home, ".config"), privateInConfig...)
		p.hideIn(filepath.Join(home, ".local/share"), privateInData...)
		p.hideIn(home, ".local/state/agentsctl")
		p.hide(matches(home, ".ssh/*")...) // A key may be a link to a file elsewhere.
	}
	p.hideIn(p.env["XDG_CONFIG_HOME"], privateInConfig...)
	p.hideIn(p.env["XDG_DATA_HOME"], privateInData...)
	p.hideIn(p.env["XDG_STATE_HOME"], "agentsctl")
	uid := strconv.Itoa(os.Getuid())
	p.hideIn(p.env.runtimeDir(), privateInRuntime...)
	p.hide("/tmp/agentsctl-" + uid) // A controller whose home has a long path keeps its socket there.
	p.hide("/tmp/krb5cc_" + uid)
	p.hide(strings.TrimPrefix(p.env["DOCKER_HOST"], "unix://"), strings.TrimPrefix(p.env["CONTAINER_HOST"], "unix://"))
	// Landlock lets a run read nothing that appears later beside a hidden path, and /etc/resolv.conf is replaced when the network changes.
	p.hide(slices.DeleteFunc(slices.Concat(privateInSystem, matches("/etc/ssh", "ssh_host_*_key")), outOfReach)...)
	p.hide(p.Hidden...)
	for _, name := range privateByVariable {
		// A variable that the command names is meant for it, and so is the file.
		if !slices.Contains(p.Command.Allow.Env, name) && environmentOf(p.Command.Env)[name] == "" {
			p.hide(filepath.SplitList(p.env[name])...)
		}
	}
	for _, path := range matches(p.home, startupFiles...) {
		if setsCredential().MatchString(readSettings(path)) {
			p.hide(path)
		}
	}
}

// outOfReach reports whether this user can neither read a path nor enter it.
func outOfReach(path string) bool {
	file, err := os.Open(path)
	if err == nil {
		_ = file.Close()
	}
	return err != nil && !exists(path+"/.")
}

// homes returns the home directories that the run could read. SSH takes the account's, whatever HOME says.
func (p *planner) homes() []string {
	homes := []string{p.home}
	if account, err := user.Current(); err == nil {
		homes = append(homes, account.HomeDir)
	}
	if os.Geteuid() == 0 {
		homes = append(homes, matches("/home", "*")...)
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

// hideIn does nothing if dir is not set, or does not exist.
func (p *planner) hideIn(dir string, names ...string) {
	if !exists(dir) {
		return
	}
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(dir, name)
	}
	p.hide(paths...)
}
