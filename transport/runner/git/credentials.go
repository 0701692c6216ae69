package git

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentsctl/domain/checkpoint"
)

// These catch accidents, and no determined agent. They are compiled on first use, since every command would pay for it.
var (
	credentialName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|/)(\.env(\..+)?|[^/]+\.env|[._]netrc|\.git-credentials|\.pgpass|\.pypirc|\.htpasswd|\.vault-token|` +
			`id_(rsa|dsa|ecdsa|ed25519)|\.?credentials(\.(json|toml|ya?ml))?|\.?secrets?\.(json|toml|ya?ml)|kubeconfig|\.kube/config|\.docker/config\.json|` +
			`master\.key|[^/]+\.(p12|pfx|jks|keystore|kdbx|tfstate|tfstate\.backup))$`)
	})
	exampleName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[._-])(example|sample|template|tmpl|dist|defaults?|schema)([._-]|$)`)
	})
	credentialText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/:, -]{16}|` +
			`\b(gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60}|glpat-[\w-]{20}|xox[abprs]-\d+-[\w-]{20}|sk-(ant|proj)-[\w-]{40}|sk_live_\w{24}|npm_[A-Za-z0-9]{36})|` +
			`(?i:aws_secret_access_key)\W{1,6}[A-Za-z0-9/+]{40}|(?m:^//\S+:_authToken=[^$\s])`)
	})
)

// credentials returns the new files that look like credentials. One whose content known has, under any name, is not new.
func (s snapshot) credentials(ctx context.Context, changes []change, known string) (found []checkpoint.Path, err error) {
	var added, suspects []entry
	for _, c := range changes {
		if c.added() && c.isFile() {
			added = append(added, c.entry)
		}
	}
	err = s.readBlobs(ctx, added, func(e entry, start []byte) {
		named := credentialName().MatchString(e.path) && !exampleName().MatchString(path.Base(e.path))
		if named && len(start) > 0 || credentialText().Match(start) {
			suspects = append(suspects, e)
		}
	})
	if err != nil || len(suspects) == 0 {
		return nil, err
	}
	old, err := s.Run(ctx, "ls-tree", "-r", known)
	if err != nil {
		return nil, err
	}
	for _, e := range suspects {
		if !strings.Contains(old, " "+e.object+"\t") {
			found = append(found, checkpoint.Path(e.path))
		}
	}
	vouched, err := s.attribute(ctx, checkpoint.NotSecret, texts(found))
	return sorted(slices.DeleteFunc(found, func(at checkpoint.Path) bool { return vouched[string(at)] != "" })), err
}
