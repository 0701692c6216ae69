package terminal

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"agentsctl/domain/fault"
)

// keys holds the keys that a controller can log in with, and the reasons why other keys could not be used.
type keys struct {
	signers  []ssh.Signer
	problems []string
}

// loadKeys offers the configured identities first, since sshd allows only a few tries.
func loadKeys(l *link, r route) keys {
	var k keys
	inAgent := agentKeys(l, r.agent)
	certificates := slices.Clone(r.certificates)
	for _, file := range r.identities {
		certificates = append(certificates, file+"-cert.pub")
		if signer := k.identity(file, inAgent); signer != nil {
			k.signers = append(k.signers, signer)
		}
	}
	for _, signer := range inAgent {
		if !r.identitiesOnly && signerFor(k.signers, signer.PublicKey()) == nil {
			k.signers = append(k.signers, signer)
		}
	}
	for _, file := range certificates {
		certificate, ok := publicKey(file).(*ssh.Certificate)
		if !ok {
			continue
		}
		if signer := signerFor(slices.Concat(k.signers, inAgent), certificate.Key); signer != nil {
			if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
				k.signers = slices.Insert(k.signers, 0, certified)
			}
		}
	}
	return k
}

// agentKeys returns the keys in ssh-agent. If no agent answers it returns none, and we go on without an agent, as ssh does.
func agentKeys(l *link, socket string) []ssh.Signer {
	conn, err := new(net.Dialer).DialContext(l, "unix", socket)
	if err != nil {
		return nil
	}
	l.closing(conn)
	signers, _ := agent.NewClient(conn).Signers()
	return signers
}

// identity returns the signer for a key file, from the agent if the file alone will not do.
func (k *keys) identity(file string, inAgent []ssh.Signer) ssh.Signer {
	pem, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return signerFor(inAgent, publicKey(file+".pub")) // Most of ssh's default files do not exist.
	}
	if err == nil {
		var signer ssh.Signer
		if signer, err = ssh.ParsePrivateKey(pem); err == nil {
			return signer
		}
	}
	public := []ssh.PublicKey{publicKey(file + ".pub"), publicKey(file)}
	problem := fmt.Sprintf("%s cannot be used: %v", file, err)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		public = append(public, locked.PublicKey)
		problem = fmt.Sprintf("%s needs a passphrase: load it into ssh-agent with `ssh-add %[1]s`, and start the controller where SSH_AUTH_SOCK is set", file)
	}
	for _, key := range public {
		if signer := signerFor(inAgent, key); signer != nil {
			return signer
		}
	}
	k.problems = append(k.problems, problem)
	return nil
}

// publicKey returns the public key in file, or nil if there is none.
func publicKey(file string) ssh.PublicKey {
	text, _ := os.ReadFile(file)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	return key
}

func signerFor(signers []ssh.Signer, key ssh.PublicKey) ssh.Signer {
	for _, signer := range signers {
		if key != nil && bytes.Equal(signer.PublicKey().Marshal(), key.Marshal()) {
			return signer
		}
	}
	return nil
}

func (k keys) refusal(r route) error {
	advice := fmt.Sprintf("check that `ssh %s` works without a prompt, or set the terminal's `identity_file`", r.alias)
	if len(k.signers) == 0 {
		advice = "no key was found in ssh-agent or in " + strings.Join(r.identities, ", ") + "; " + advice
	}
	if len(k.problems) > 0 {
		advice = strings.Join(k.problems, "; ")
	}
	return fault.New(fault.Refused, "%s@%s refused the login; %s", r.user, r.host, advice)
}
