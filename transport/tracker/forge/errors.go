package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
)

// maxQuote is how many characters of a message from a server or an SDK are quoted in an error.
const maxQuote = 250

var (
	// ErrNonsense means that a reply had a success status, but its content cannot be the answer to the request.
	ErrNonsense = errors.New("the answer is not one of this tracker's API; check the tracker's url, and any proxy in front of it")
	// ErrNoCommits is why a pull request with nothing to merge was not opened.
	ErrNoCommits = errors.New("the branch has no commits that the base lacks")
	// ErrPullExists means that the branch already has an open pull request. Users see it only if that pull request cannot be
	// found.
	ErrPullExists = errors.New("the server says that one is open, and does not list it yet; this should pass")

	errNoPulls  = errors.New("they are switched off or hidden from the token's user, or the repository is empty or a mirror; check its settings")
	errNoIssue  = errors.New("it is a pull request, or has moved to another repository")
	errNoIssues = errors.New("its issues are switched off, or hidden from the token's user; check the repository's settings")
	errNoClock  = errors.New("the answer has no Date header; check any proxy in front of the tracker")
	errEndless  = fmt.Errorf("the list goes round in a circle, or has over %d pages; check any proxy in front of the tracker", maxPages)
)

// statusError is an answer that is not a success.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	answer := strings.TrimSpace(fmt.Sprintf("the server answered %d %s", e.status, http.StatusText(e.status)))
	if said := clip(e.message); said != "" && !strings.EqualFold(said, http.StatusText(e.status)) {
		return answer + " (" + said + ")"
	}
	return answer
}

var (
	readOnlyMessage = regexp.MustCompile(`(?i)\b(locked|archived|commenting is disabled)\b`)
	// GitHub rejects a burst of comments with this message, and with the same status as an invalid comment.
	submittedTooQuickly = regexp.MustCompile(`(?i)submitted too quickly`)
)

// permanent reports whether retrying the request would get the same answer, given that the issue exists.
func (e *statusError) permanent() bool {
	switch e.status {
	case http.StatusPreconditionFailed, http.StatusRequestEntityTooLarge, http.StatusLocked:
		return true
	case http.StatusUnprocessableEntity:
		return !submittedTooQuickly.MatchString(e.message)
	case http.StatusForbidden:
		return readOnlyMessage.MatchString(e.message)
	}
	return false
}

func permanent(err error) bool {
	answer, ok := errors.AsType[*statusError](err)
	return ok && answer.permanent()
}

func (e *statusError) advice() string {
	switch e.status {
	case http.StatusUnauthorized:
		return "the token is wrong or has expired, so replace it"
	case http.StatusForbidden:
		return "check the token's scopes, and that its user can write to the repository"
	case http.StatusNotFound, http.StatusGone:
		return "check the tracker's url and repo, and that the token's user has access"
	}
	if e.status/100 == 3 {
		return "give the tracker's url and repo as they are now"
	}
	return "if this lasts, check the server"
}

// failure is an error that already has its message for the user. It does not wrap a statusError. Otherwise a caller could take
// a 404 for something else, such as the list of writers, to mean that the issue is gone.
type failure struct {
	message string
	cause   error
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.cause }

// failed turns an error into a temporary failure with a message for the user. It returns nil and existing failures unchanged.
func failed(project config.Project, doing string, err error) error {
	if _, worded := errors.AsType[*failure](err); worded || err == nil {
		return err
	}
	prefix := fmt.Sprintf("%s: cannot %s: ", project.Tracker, doing)
	if answer, ok := errors.AsType[*statusError](err); ok {
		return &failure{message: prefix + answer.Error() + "; " + answer.advice()}
	}
	if _, misshapen := errors.AsType[*json.UnmarshalTypeError](err); misshapen {
		err = ErrNonsense
	}
	// Strip the url.Error layers. The prefix already names the server, and each nested HTTP client adds the URL again.
	for located, ok := errors.AsType[*url.Error](err); ok; located, ok = errors.AsType[*url.Error](err) {
		err = located.Err
	}
	return &failure{prefix + clip(err.Error()), err}
}

// explain gives a message for the user to an error from a request about one issue. The result is fault.Refused if retrying
// would not help.
func (t *Tracker) explain(ctx context.Context, verb string, ref issue.Ref, err error) error {
	doing := fmt.Sprintf("%s issue #%d", verb, ref.Number)
	if absent(err) {
		// A proxy can answer 404 too, so read the issue to confirm that it is gone.
		if _, again := t.issue(ctx, ref.Number); !absent(again) {
			return failed(t.project, doing, cmp.Or(again, err))
		}
		if _, readErr := t.repository(ctx); readErr != nil {
			return readErr
		}
		return fault.New(fault.Refused, "%s: cannot %s: it has been deleted or moved, or is no issue", t.project.Tracker, doing)
	}
	if answer, ok := errors.AsType[*statusError](err); ok && answer.permanent() {
		return fault.New(fault.Refused, "%s: cannot %s: %v; a person has to see to it in the tracker", t.project.Tracker, doing, answer)
	}
	return failed(t.project, doing, err)
}

// unlessAbsent turns a "not found" error into nil. A repository that the token cannot see gives the same error, so it first
// checks that the repository can be read.
func (t *Tracker) unlessAbsent(ctx context.Context, err error) error {
	if absent(err) {
		_, err = t.repository(ctx)
	}
	return err
}

func absent(err error) bool {
	return errors.Is(err, errNoIssue) || HasStatus(err, http.StatusNotFound, http.StatusGone, http.StatusMovedPermanently)
}

// clip makes one short line of whatever a server sent.
func clip(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxQuote {
		return string(line[:maxQuote]) + "…"
	}
	return string(line)
}
