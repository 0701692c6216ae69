package secret

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// MaxBytes limits a secret, well within what Linux allows one variable.
const MaxBytes = 64 << 10

// FromFile returns the value that a file holds. As with `$(cat FILE)`, the line ends at its end are not part of it.
func FromFile(content string) string {
	return strings.TrimRight(strings.TrimPrefix(content, "\ufeff"), "\r\n")
}

// Check returns why a value cannot be given to a run unchanged. The error reads as the end of a sentence about the value's source.
func Check(value string) error {
	switch {
	case strings.TrimSpace(value) == "":
		return errors.New("is empty")
	case len(value) > MaxBytes:
		return errors.New("is larger than the limit of 64 KiB")
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return errors.New("is not text in UTF-8, so it has to be encoded, as with base64")
	}
	return nil
}
