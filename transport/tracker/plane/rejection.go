package plane

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/fault"
)

// rejection is an answer whose status says that the request failed.
type rejection struct {
	request string
	status  int
	// reason is empty unless the answer is in a form that Plane uses.
	reason string
}

func (r *rejection) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("Plane answered %s with %d %s", r.request, r.status, http.StatusText(r.status)))
	if r.reason != "" {
		text += " (" + r.reason + ")"
	}
	switch {
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden && strings.Contains(r.reason, "token"):
		return text + "; the token is wrong or has expired, so put a new one in its place"
	case r.status == http.StatusForbidden:
		return text + "; check `workspace` in the config, and that the token's user is a member of the project, not a guest"
	case r.status == http.StatusNotFound:
		return text + "; check `url` in the config, and that Plane is version 1.3.0 or later"
	case r.status == http.StatusTooManyRequests:
		return text + "; give the controller a key that nothing else uses, or lower `requests_per_minute`"
	case r.status >= http.StatusInternalServerError:
		return text + "; if that goes on, see the server's log"
	}
	return text
}

// reasonIn returns a short line from one of Plane's errors, and nothing from any other body.
func reasonIn(body []byte) string {
	var general struct {
		Error, Detail string
		Message       string `json:"error_message"`
	}
	var byField map[string]json.RawMessage
	if json.Unmarshal(body, &byField) != nil || len(byField) == 0 {
		return ""
	}
	_ = json.Unmarshal(body, &general)
	reason := cmp.Or(general.Detail, general.Error, general.Message)
	for _, complaints := range byField {
		if reason == "" && (complaints[0] == '[' || complaints[0] == '{') {
			reason = string(body)
		}
	}
	return oneLine(reason, 160)
}

// answeredWith reports whether Plane itself, not a proxy, answered with a status.
func answeredWith(err error, status int) bool {
	r, ok := errors.AsType[*rejection](err)
	return ok && r.status == status && r.reason != ""
}

// blames reports whether Plane found a field of the request invalid.
func blames(err error, field string) bool {
	return answeredWith(err, http.StatusBadRequest) && strings.Contains(strings.ToLower(err.Error()), field)
}

// refusal turns the error of a write into fault.Refused if a retry would never succeed.
func refusal(err error) error {
	if r, ok := errors.AsType[*rejection](err); ok && r.status == http.StatusRequestEntityTooLarge || answeredWith(err, http.StatusBadRequest) {
		return fault.New(fault.Refused, "%v", err)
	}
	return err
}
