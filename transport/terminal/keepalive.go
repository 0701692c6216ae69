package terminal

import (
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"
)

// keepAlive sends a request when a link has been quiet for half of timeout, so that firewalls and relays do not drop it. It cuts
// the link if it stays quiet for the other half. Nothing is sent on a busy link.
func keepAlive(l *link, client *ssh.Client, timeout time.Duration) {
	quiet := l.lastHeard.since
	for asked := false; ; {
		wait := timeout/2 - quiet()
		switch {
		case wait > 0:
			asked = false
		case asked && quiet() >= timeout:
			l.cut(fmt.Errorf("silent for %s", timeout))
			return
		default:
			// Any reply shows that the link is alive. sshd replies with a refusal.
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
