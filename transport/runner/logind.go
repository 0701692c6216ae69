package runner

import (
	"context"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/transport/runner/process"
)

const logindPatience = 5 * time.Second

type busProperty[T any] struct {
	Data T `json:"data"`
}

// killedAtLogout returns the runner's user if systemd-logind ends that user's processes with their session, and otherwise "". Only logind
// knows, since the default is set when it is built. If it cannot be asked, it is taken not to.
func killedAtLogout(ctx context.Context) string {
	account, err := user.Current()
	if err != nil || os.Getenv("XDG_SESSION_ID") == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, logindPatience)
	defer cancel()
	answer, err := process.Command(ctx, os.Environ(), "/", []string{
		"busctl", "--json=short", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager",
		"KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers",
	}).Output()
	var kills busProperty[bool]
	var only, spared busProperty[[]string]
	properties := json.NewDecoder(strings.NewReader(string(answer)))
	if err != nil || properties.Decode(&kills) != nil || properties.Decode(&only) != nil || properties.Decode(&spared) != nil {
		return ""
	}
	if len(spared.Data) == 0 {
		spared.Data = []string{"root"}
	}
	if len(only.Data) > 0 {
		kills.Data = slices.Contains(only.Data, account.Username)
	}
	if !kills.Data || slices.Contains(spared.Data, account.Username) {
		return ""
	}
	return account.Username
}
