package git

import (
	"context"
	"path"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/lazy"
)

// These patterns catch accidents, not a determined agent. They are compiled on first use, so that they do not
// slow the start of every command.
var (
	credentialName = lazy.Regexp(`(?i)(^|/)(\.env(\..+)?|[^/]+\.env|[._]netrc|\.git-credentials|\.pgpass|\.pypirc|\.htpasswd|\.vault-token|` +
		`id_(rsa|dsa|ecdsa|ed25519)|\.?credentials(\.(json|toml|ya?ml))?|\.?secrets?\.(json|toml|ya?ml)|kubeconfig|\.kube/config|\.docker/config\.json|` +
		`master\.key|[^/]+\.(p12|pfx|jks|keystore|kdbx|tfstate|tfstate\.backup))$`)
	exampleName = lazy.Regexp(`(?i)(^|[._-])(example|sample|template|tmpl|dist|defaults?|schema)([._-]|$)`)
	// harmlessText marks a file that is encrypted, or a template, whatever its name.
	harmlessText = lazy.Regexp(`^\x00GITCRYPT\x00|^\$ANSIBLE_VAULT;|ENC\[AES256_GCM,|\{\{-? *\.Values\.`)
	// assignedSecret is searched for in an .envrc, since most such files hold no secret.
	assignedSecret = lazy.Regexp(`(?i)(password|secret|token|api_?key)\w*=["']?[^$"'\s]`)
	credentialText = lazy.Regexp(`-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/:, -]{16}|` +
		`\b(gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60}|glpat-[\w-]{20}|xox[abprs]-\d+-[\w-]{20}|sk-(ant|proj)-[\w-]{40}|sk_live_\w{24}|npm_[A-Za-z0-9]{36})|` +
		`(?i:aws_secret_access_key)\W{1,6}[A-Za-z0-9/+]{40}|(?m:^//\S+:_authToken=[^$\s])`)
)

// credentials returns the changed files that look like credentials and are new. A file is not new if any of bases has its path,
// or if a base or head has its content under any name. Every base but the first may be empty.
func (s snapshot) credentials(ctx context.Context, changes []change, head string, bases ...string) (found []checkpoint.Path, err error) {
	var files, suspects []entry
	for _, c := range changes {
		if c.isFile() {
			files = append(files, c.entry)
		}
	}
	err = s.readBlobs(ctx, files, func(e entry, start []byte) {
		if looksLikeCredential(e.path, start) {
			suspects = append(suspects, e)
		}
	})
	if err != nil || len(suspects) == 0 {
		return nil, err
	}
	for _, commit := range withNew(nil, append(bases, head)...) {
		listed, err := s.Run(ctx, "ls-tree", "-r", "-z", commit)
		if err != nil {
			return nil, err
		}
		suspects = slices.DeleteFunc(suspects, func(e entry) bool {
			return strings.Contains(listed, " "+e.object+"\t") || slices.Contains(bases, commit) && strings.Contains(listed, "\t"+e.path+"\x00")
		})
	}
	for _, e := range suspects {
		found = append(found, checkpoint.Path(e.path))
	}
	vouched, err := s.attribute(ctx, checkpoint.PushAttribute, texts(found))
	return sorted(slices.DeleteFunc(found, func(at checkpoint.Path) bool { return vouched[string(at)] != "" })), err
}

func looksLikeCredential(at string, start []byte) bool {
	switch name := path.Base(at); {
	case credentialText().Match(start):
		return true
	case name == ".envrc":
		return assignedSecret().Match(start)
	default:
		return len(start) > 0 && credentialName().MatchString(at) && !exampleName().MatchString(name) && !harmlessText().Match(start)
	}
}
