// Package fault is the error that crosses process boundaries: a code that says
// whose fault it is and whether to try again, and a message for a person.
package fault

import (
	"errors"
	"fmt"
)

// Code says how a caller should treat an error.
type Code string

const (
	// Invalid is bad usage or a bad file. Nothing was stored.
	Invalid Code = "invalid"
	// NotFound is a name or id that matches nothing.
	NotFound Code = "not_found"
	// Refused is a sound request that will not work until a person acts.
	Refused Code = "refused"
	// Unavailable means that no controller is leading. The request may be repeated.
	Unavailable Code = "unavailable"
	// Unreachable means that a terminal gave no answer: the effect may have happened.
	Unreachable Code = "unreachable"
	// Busy means that a terminal takes no new work for now.
	Busy Code = "busy"
	// Superseded means that a later leader exists, so this one must stop all effects.
	Superseded Code = "superseded"
	// Failed is any other error.
	Failed Code = "failed"
)

// Error is an error with a Code.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
	// Reason names a refusal for scripts, where there are several to tell apart.
	Reason string `json:"reason,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// New formats an Error.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Refusal formats a Refused error that scripts can tell from others by its reason.
func Refusal(reason, format string, args ...any) *Error {
	return &Error{Code: Refused, Message: fmt.Sprintf(format, args...), Reason: reason}
}

// From flattens err for the wire, keeping its whole message and its code.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	flat := &Error{Code: Failed, Message: err.Error()}
	if coded, ok := errors.AsType[*Error](err); ok {
		flat.Code, flat.Reason = coded.Code, coded.Reason
	}
	return flat
}

// Is reports whether err carries code.
func Is(err error, code Code) bool {
	return err != nil && From(err).Code == code
}
