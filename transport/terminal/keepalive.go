package terminal

import (
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"
)

// keepAlive speaks on a link that has been quiet for half of timeout, which keeps firewalls and
// relays from dropping it, and cuts one that stays quiet for the other half. A busy link costs nothing.
func keepAlive(l *link, client *ssh.Client, timeout time.Duration) {
	quiet := func() time.Duration { return time.Since(l.born) - time.Duration(l.heardAt.Load()) }
	for asked := false; ; {
		wait := timeout/2 - quiet()
		switch {
		case wait > 0:
			asked = false
		case asked && quiet() >= timeout:
			l.cut(fmt.Errorf("silent for %s", timeout))
			return
		default:
			// Any answer will do, and sshd's is a refusal.
			go client.SendRequest("keepalive@openssh.com", true, nil) //nolint:errcheck // Silence is the failure.
			wait, asked = timeout/2, true
		}
		select {
		case <-l.Done():
			return
		case <-time.After(wait):
		}
	}
}
