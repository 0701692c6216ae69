package config_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentsctl/domain/config"
	"agentsctl/domain/document"
)

func parseNotify(list string) (config.Config, error) {
	return config.Parse(document.File{Name: "agents.yaml", Data: []byte("notify: " + list)}, "/etc/agents", nil)
}

func TestAWrongReceiverIsRefusedAndNoAddressIsQuoted(t *testing.T) {
	for list, want := range map[string]string{
		"[{url: 'https://hooks.slack.com/services/tusk'}]":             "looks like a secret",
		"[{url: 'https://ntfy.sh/tusk'}]":                              "looks like a secret",
		"[{url: 'https://chat.example.com/tusk4n0dq81xw7hb3ke9zr5m'}]": "looks like a secret",
		"[{url: 'https://me:tusk@example.com'}]":                       "looks like a secret",
		"[{url: 'https://example.com/?key=tusk'}]":                     "looks like a secret",
		"[{url: $tusk}]": "use `url_env`",
		"[{url_env: 'https://example.com/tusk'}]":     "the name of a variable",
		"[{url_file: 'https://example.com/tusk'}]":    "the URL itself",
		"['https://example.com/tusk']":                "says where a receiver is",
		"[{format: slack}]":                           "give one of",
		"[{url_env: A, run: b}]":                      "give one of",
		"[{run: b, format: slack}]":                   "remove `format`",
		"[{url_env: A, dir: b}]":                      "remove `dir`",
		"[{url_env: A, events: []}]":                  "`events` is empty",
		"[{url_env: A, events: [needs-you]}]":         "needs_you",
		"[{url_env: A}, {url_env: A, format: slack}]": "already in the list",
	} {
		_, err := parseNotify(list)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "tusk") {
			t.Errorf("%s: got %s, want %q", list, got, want)
		}
	}
}

func TestAWebhooksAddressIsKeptFromRunsLikeAToken(t *testing.T) {
	c, err := parseNotify("[{url_env: HOOK}, {url_file: hook}]")
	keys := c.KeyFiles(func(string) bool { return true })
	if err != nil || !slices.Equal(keys, []string{"$HOOK", "/etc/agents/hook"}) ||
		!slices.Equal(c.CredentialFiles(), keys[1:]) || !slices.Equal(c.TokenVariables(), []string{"HOOK"}) {
		t.Errorf("got %v, %v, %v, %v", err, keys, c.CredentialFiles(), c.TokenVariables())
	}
}
