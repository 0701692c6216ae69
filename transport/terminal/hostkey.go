package terminal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"agentsctl/domain/fault"
)

// trust decides whether a host key belongs to the terminal.
type trust struct {
	terminal string
	address  string
	pinned   ssh.PublicKey
	known    *knownhosts.HostKeyDB
}

func loadTrust(target Target, r route) (trust, error) {
	t := trust{terminal: target.Name, address: r.keyAddress()}
	var err error
	if target.Pinned != "" {
		t.pinned, _, _, _, err = ssh.ParseAuthorizedKey([]byte(target.Pinned))
	} else {
		t.known, err = readKnownHosts(r.knownHosts)
	}
	return t, err
}

// readKnownHosts skips the lines that it cannot parse, as ssh does. The library would reject the whole file and accepts only file
// names, so the valid lines are copied to a temporary file.
func readKnownHosts(files []string) (*knownhosts.HostKeyDB, error) {
	var sound []byte
	for _, file := range files {
		text, _ := os.ReadFile(file) // A missing file trusts nothing.
		for line := range bytes.Lines(text) {
			if marker, hosts, key, _, _, err := ssh.ParseKnownHosts(line); err == nil {
				if marker != "" {
					marker = "@" + marker + " "
				}
				sound = fmt.Appendf(sound, "%s%s %s", marker, strings.Join(hosts, ","), ssh.MarshalAuthorizedKey(key))
			}
		}
	}
	file, err := writeTemporary(sound)
	if err != nil {
		return nil, err
	}
	defer os.Remove(file)
	return knownhosts.NewDB(file)
}

// plainAlgorithms leaves out certificates, which are useful only if their authority is known.
var plainAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
}

// algorithms lists the trusted kinds of key first, since a host has keys of several kinds.
func (t trust) algorithms() []string {
	if t.pinned == nil {
		trusted := t.known.HostKeyAlgorithms(t.address)
		if slices.ContainsFunc(trusted, func(name string) bool { return strings.Contains(name, "-cert-") }) {
			// An authority of one kind can sign a host key of any other.
			trusted = append(trusted, ssh.SupportedAlgorithms().HostKeys...)
		}
		return append(trusted, plainAlgorithms...)
	}
	if t.pinned.Type() == ssh.KeyAlgoRSA {
		return append([]string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}, plainAlgorithms...)
	}
	return append([]string{t.pinned.Type()}, plainAlgorithms...)
}

// wrongKey is the Reason for a key that has changed or is revoked. No setting of ssh's may overrule that refusal.
const wrongKey = "wrong_host_key"

func (t trust) check(_ string, _ net.Addr, offered ssh.PublicKey) error {
	problem, reason := "", wrongKey
	if t.pinned == nil {
		err := t.known.HostKeyCallback()(t.address, &net.TCPAddr{}, offered)
		_, revoked := errors.AsType[*xknownhosts.RevokedError](err)
		switch {
		case err == nil:
			return nil
		case revoked:
			problem = "which known_hosts marks as revoked"
		case knownhosts.IsHostKeyChanged(err):
			problem = "which is not the key in known_hosts, " + expected(err, offered) + ": it has changed"
		default:
			problem, reason = "which is unknown", ""
		}
	} else if bytes.Equal(t.pinned.Marshal(), offered.Marshal()) {
		return nil
	} else {
		problem = "which is not the key that was pinned, " + ssh.FingerprintSHA256(t.pinned) + ": it has changed"
	}
	if certificate, ok := offered.(*ssh.Certificate); ok {
		offered = certificate.Key
	}
	return fault.Refusal(reason, "%s offered the host key %s, %s. Nothing was run. Confirm the key on that machine, then: agentsctl terminal trust %s",
		t.address, ssh.FingerprintSHA256(offered), problem, t.terminal)
}

// expected returns the fingerprints that known_hosts has for a host whose key has changed: those of the offered kind, if there are any.
func expected(changed error, offered ssh.PublicKey) string {
	var all, sameKind []string
	mismatch, _ := errors.AsType[*xknownhosts.KeyError](changed)
	for _, known := range mismatch.Want {
		all = append(all, ssh.FingerprintSHA256(known.Key))
		if known.Key.Type() == offered.Type() {
			sameKind = append(sameKind, ssh.FingerprintSHA256(known.Key))
		}
	}
	return cmp.Or(strings.Join(sameKind, " or "), strings.Join(all, " or "))
}

// OfferedKey returns the host key that a terminal shows, in authorized_keys form,
// and its fingerprint. It does not log in.
func OfferedKey(ctx context.Context, target Target) (key, fingerprint string, err error) {
	l, settle := newLink(ctx, target.LinkTimeout.Duration)
	defer l.cut(nil)
	defer settle()
	r, err := resolve(l, target)
	if err != nil {
		return "", "", l.explain(err)
	}
	offered := make(chan ssh.PublicKey, 1)
	_, err = r.handshake(l, &ssh.ClientConfig{
		HostKeyAlgorithms: plainAlgorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			offered <- key
			return errors.New("only looking")
		},
	})
	select {
	case key := <-offered:
		return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), ssh.FingerprintSHA256(key), nil
	default:
		return "", "", l.explain(err)
	}
}
