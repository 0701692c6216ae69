package system

import (
	"context"
	"fmt"
	"os"
	"slices"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/notice"
	"agentsctl/transport/notify"
	"agentsctl/transport/runner/process"
)

// keyOfReceiver is the key of the environment that a command has offered to a receiver. No resource's name has a slash.
func keyOfReceiver(r notice.Receiver) string { return "/notify/" + r.ID() }

// OfferToReceivers keeps a command's environment for the receivers that can use it. The local controller may have been started
// before a variable was exported, and a notice may be sent after its plan's environment is gone.
func (e *Environments) OfferToReceivers(current config.Config, env []string) {
	for _, r := range current.Notify {
		if len(env) > 0 && (r.Run != "" || r.URLEnv != "" && process.Variable(env, r.URLEnv) != "") {
			e.Set(keyOfReceiver(r), env)
		}
	}
}

// Notify sends one notice, and returns nil if the receiver took it. The receiver's address is read each time, like a secret. An actor
// calls Notify outside its mailbox.
func (s *System) Notify(ctx context.Context, current config.Config, r notice.Receiver, n notice.Notice) *notice.Failure {
	secrets := Secrets{system: s, config: current, again: "run `agentsctl notify test`"}
	secrets.command = s.Envs.For(keyOfReceiver(r), config.Local, current).Base
	if r.Run != "" {
		env, err := secrets.commandEnv()
		if err != nil {
			return &notice.Failure{Reason: err.Error()}
		}
		return notify.Command{Line: r.Run, Dir: r.Dir, Env: env, Hide: secrets.Hider()}.Send(ctx, n)
	}
	address, err := secrets.addressOf(r)
	if err != nil {
		return &notice.Failure{Reason: err.Error()}
	}
	return notify.Webhook{URL: address, Format: r.Format}.Send(ctx, n)
}

func (s Secrets) addressOf(r notice.Receiver) (string, error) {
	switch {
	case r.URLFile != "":
		return readSecretFile(r.URLFile)
	case r.URLEnv != "":
		return s.FromController(r.URLEnv)
	}
	return r.URL, nil
}

// commandEnv returns the environment of a receiver's command. It has no tracker's or forge's token, and no other receiver's address.
func (s Secrets) commandEnv() ([]string, error) {
	env := os.Environ()
	if s.system.OnDemand && len(s.command) > 0 {
		env = slices.Clone(s.command)
	}
	withheld := s.config.TokenVariables()
	// Every plan counts, since the environment may be that of a command about another plan than the notice's.
	err := s.system.Store.View(func(tx *cluster.Tx) error {
		for _, settings := range store.Settings.Scan(tx, "") {
			if name := settings.Forge.TokenEnv; name != "" && !slices.Contains(withheld, name) {
				withheld = append(withheld, name)
			}
		}
		return nil
	})
	return without(env, withheld), err
}

// ReceiverStatus is what a receiver's actor last saw.
type ReceiverStatus struct {
	// Failure is why the last try failed; empty if it did not.
	Failure string
	// TriedUpTo is set once the receiver has failed many times in a row. It is the number of the last event before the last try.
	TriedUpTo uint64
}

// Describe returns the status as an error for people; empty if there is none.
func (s ReceiverStatus) Describe(r notice.Receiver) string {
	if s.Failure == "" {
		return ""
	}
	return fmt.Sprintf("notices for %s are waiting: %s. To try again now: agentsctl notify test", r, s.Failure)
}

// Receiver returns one receiver's status.
func (s *Status) Receiver(id string) ReceiverStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.receivers[id]
}

// SetReceiver records a receiver's status. Only the receiver's actor calls it.
func (s *Status) SetReceiver(id string, status ReceiverStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.receivers[id] = status
}

// RetryReceiver ends a receiver's pause.
func (s *Status) RetryReceiver(id string) { s.notify(Change{ReceiverRetried, id}) }
