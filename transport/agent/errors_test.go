package agent_test

import (
	"strconv"
	"strings"
	"testing"

	drivers "agentsctl/domain/agent"
	"agentsctl/domain/run"
)

// The texts are in the binary of Codex 0.177.3.
func TestCodexsErrorTexts(t *testing.T) {
	for text, want := range map[string]run.Class{
		"Your access token could not be refreshed because your refresh token was already used. Please log out and sign in again.": run.Auth,
		"Your authentication session could not be refreshed automatically. Please log out and sign in again.":                     run.Auth,
		"Your workspace is out of credits. Add credits to continue.":                                                              run.Auth,
		"You hit your spend cap set in your workspace. Increase your spend cap to continue.":                                      run.Auth,
		"To use Codex with your ChatGPT plan, upgrade to Plus: https://chatgpt.com/explore/plus.":                                 run.Auth,
		"Policy-restricted capacity is unavailable. Please try again later.":                                                      run.Transient,
		"internal error; agent loop died unexpectedly":                                                                            run.Crash,
	} {
		report := read(t, drivers.Codex, `{"type":"turn.failed","error":{"message":`+strconv.Quote(text)+`}}`, "")
		if got := judge(drivers.Codex, run.Exit{Code: 1}, report).Result.Class; got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestClaudesMostSpecificErrorDecides(t *testing.T) {
	for _, tc := range []struct {
		assistant, result string
		want              run.Class
	}{
		{"rate_limit", `"api_error":"model_requires_usage_credits"`, run.Auth},
		{"oauth_org_not_allowed", `"api_error_status":403`, run.Auth},
		{"server_error", `"api_error":"tls_untrusted_ca"`, run.Env},
		{"", `"startup_failure_reason":"org_config_refused"`, run.Auth},
		{"", `"startup_failure_reason":"config_file_invalid"`, run.Env},
	} {
		stdout := `{"type":"assistant","error":"` + tc.assistant + `"}` + "\n" + `{"type":"result","is_error":true,` + tc.result + `}`
		if got := read(t, drivers.ClaudeCode, stdout, "").Class; got != tc.want {
			t.Errorf("%s: got %s", stdout, got)
		}
	}
}

func TestCodexsSandboxHasFailedOnlyIfNoCommandRan(t *testing.T) {
	failed := fixture(t, "codex/sandbox-failed.jsonl")
	if detail := judge(drivers.Codex, run.Exit{}, read(t, drivers.Codex, failed, "")).Result.Detail; !strings.Contains(detail, "`permissions: full`") {
		t.Errorf("the failure says %q", detail)
	}
	for name, stdout := range map[string]string{
		"another command ran":        failed + fixture(t, "codex/success.jsonl"),
		"the agent ran bwrap itself": strings.ReplaceAll(failed, "-lc ls", "-lc bwrap"),
	} {
		if report := read(t, drivers.Codex, stdout, ""); !report.Finished {
			t.Errorf("%s: got %+v", name, report)
		}
	}
}

func TestAFailedRunKeepsWhatItsAgentLastSaid(t *testing.T) {
	for cli, kind := range kinds {
		result := judge(kind, run.Exit{Code: 1}, read(t, kind, fixture(t, cli+"/sigterm.jsonl"), "")).Result
		if result.Message != "" || result.LastWords() != "Running the long job." {
			t.Errorf("%s: got %+v", cli, result)
		}
	}
}
