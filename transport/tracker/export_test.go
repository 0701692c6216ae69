package tracker

// The tests of the client use the real drivers, which import this package, so they are outside it.

const RequestTimeout = requestTimeout

var (
	PurposeOf   = purposeOf
	ErrNoAnswer = errNoAnswer
)
