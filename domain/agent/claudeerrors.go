package agent

import (
	"cmp"
	"strings"

	"agentsctl/domain/run"
)

// claudeCauses classifies the values of a result's api_error, startup_failure_reason and terminal_reason,
// and of an assistant event's error. They come from Claude Code 2.1.358.
var claudeCauses = map[string]run.Class{
	"usage_limit_reached": run.UsageLimit,
	"budget_exhausted":    run.Capped,

	"account_on_hold":                   run.Auth,
	"api_key_auth_disabled":             run.Auth,
	"authentication_failed":             run.Auth,
	"billing_error":                     run.Auth,
	"cloud_credential_error":            run.Auth,
	"consent_unanswered":                run.Auth,
	"consumer_terms_review_in_terminal": run.Auth,
	"gateway_access_denied":             run.Auth,
	"gateway_session_expired":           run.Auth,
	"gateway_signin_required":           run.Auth,
	"invalid_credential_header":         run.Auth,
	"long_context_credits_required":     run.Auth,
	"model_requires_usage_credits":      run.Auth,
	"named_profile_unusable":            run.Auth,
	"no_credential":                     run.Auth,
	"oauth_org_not_allowed":             run.Auth,
	"oauth_refresh_store_refused":       run.Auth,
	"org_config_refused":                run.Auth,
	"org_disabled_credential":           run.Auth,
	"org_pin_api_key_conflict":          run.Auth,
	"org_pin_mismatch":                  run.Auth,
	"org_verify_failed":                 run.Auth,
	"provider_credentials":              run.Auth,
	"stored_login_refused":              run.Auth,
	"token_revoked":                     run.Auth,
	"verification_required":             run.Auth,

	"prompt_too_long":         run.ThreadLost,
	"conversation_ended":      run.ThreadLost,
	"resume_target_not_found": run.ThreadLost,
	"tool_history_mismatch":   run.ThreadLost,

	"claude_code_version_too_old": run.Env,
	"client_certificate":          run.Env,
	"effort_requires_thinking":    run.Env,
	"gateway_content_type":        run.Env,
	"model_not_allowed":           run.Env,
	"model_not_found":             run.Env,
	"network_edge_blocked":        run.Env,
	"tls_cert_invalid":            run.Env,
	"tls_cert_signature_failure":  run.Env,
	"tls_untrusted_ca":            run.Env,

	"computer_slept":                       run.Transient,
	"connection_failed":                    run.Transient,
	"no_response":                          run.Transient,
	"org_config_required_unavailable":      run.Transient,
	"rate_limit":                           run.Transient,
	"remote_settings_required_unavailable": run.Transient,
	"request_timeout":                      run.Transient,
	"server_error":                         run.Transient,
	"session_held_by_background":           run.Transient,
	"stream_idle_timeout":                  run.Transient,
	"worktree_unverified":                  run.Transient,
}

// claudePhrases match the refusals at start-up that no event field reports.
var claudePhrases = []phrase{
	{"requires a valid session ID", run.ThreadLost},
	{"No conversation found with session ID", run.ThreadLost},
	{"cannot be used with root", run.Env},
	{"is already in use", run.Env},
}

// class takes the most specific field first. A rate_limit, for one, may be a usage limit or a want of credit.
func (r claudeResult) class(assistantError string) run.Class {
	const unauthorized, firstServerError = 401, 500 // These are HTTP statuses.
	class := cmp.Or(claudeCauses[r.APIError], claudeCauses[r.StartupFailure], claudeCauses[r.TerminalReason], claudeCauses[assistantError],
		classOf(strings.Join(r.Errors, "\n"), claudePhrases))
	switch {
	case class != "":
		return class
	case r.StartupFailure != "":
		return run.Env
	case r.APIStatus == unauthorized:
		return run.Auth
	case r.APIStatus >= firstServerError:
		return run.Transient
	}
	return ""
}

func (r claudeResult) explain() string {
	text := cmp.Or(strings.Join(r.Errors, "; "), r.Result)
	if r.StartupFailure == "sandbox_required_unavailable" {
		return sandboxFailure(text)
	}
	return text
}
