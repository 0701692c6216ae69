package tracker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const (
	maxTokenBytes = 4096
	// A shorter token would be found in text that has nothing to do with it.
	minSecretBytes = 8
	redacted       = "[redacted]"
)

// credential is a server, and where the token for it is kept.
type credential struct{ server, file, variable string }

type tokenKey struct{}

// WithToken returns a context whose requests take value for that of their token's variable.
func WithToken(ctx context.Context, value string) context.Context {
	return context.WithValue(ctx, tokenKey{}, value)
}

// token reads the token each time, so that it can be replaced while the controller runs.
func (c credential) token(ctx context.Context) (string, error) {
	given, _ := ctx.Value(tokenKey{}).(string)
	text, place, remedy := cmp.Or(given, os.Getenv(c.variable)), "$"+c.variable, "set it in the controller's environment and restart the controller"
	if c.file != "" {
		place, remedy = "the token file "+c.file, "put the tracker's token in it"
		content, err := readTokenFile(c.file)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = failure.Err
		}
		if err != nil {
			return "", fmt.Errorf("cannot read %s: %w; each controller needs the tracker's token there, in a file that it can read", place, err)
		}
		text = string(content)
	}
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case token == "":
		return "", fmt.Errorf("%s holds no token; %s", place, remedy)
	case len(token) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", fmt.Errorf("%s should hold the token alone, as one word of ASCII; %s", place, remedy)
	}
	return token, nil
}

func readTokenFile(path string) ([]byte, error) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		path = filepath.Join(home, rest)
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(): // Opening a pipe might never end.
		return nil, errors.New("it is not a regular file")
	case info.Size() > 2*maxTokenBytes:
		return nil, errors.New("it is too large to be a token")
	}
	return os.ReadFile(path)
}

// secrets holds the latest token of every credential, because one project's token must not appear in another project's comments
// either.
type secrets struct {
	mu     sync.Mutex
	tokens map[credential]string
}

// with records a credential's token, and returns a redactor for all known tokens.
func (s *secrets) with(c credential, token string) (r redactor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tokens == nil {
		s.tokens = map[credential]string{}
	}
	s.tokens[c] = token
	for _, secret := range s.tokens {
		if len(secret) >= minSecretBytes {
			r = append(r, secret)
		}
	}
	return r
}

// redactor lists the tokens to redact.
type redactor []string

func (r redactor) bytes(content []byte) []byte {
	for _, token := range r {
		if bytes.Contains(content, []byte(token)) {
			content = bytes.ReplaceAll(content, []byte(token), []byte(redacted))
		}
	}
	return content
}

func (r redactor) text(text string) string { return string(r.bytes([]byte(text))) }

// err redacts an error's message. If the message held a token, the result wraps nothing, since unwrapping would expose the
// token again.
func (r redactor) err(err error) error {
	if clean := r.text(err.Error()); clean != err.Error() {
		return errors.New(clean)
	}
	return err
}
