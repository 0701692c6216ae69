package run

import "regexp"

// denial matches what programs print when confinement stops them, or when they miss the credentials that it withholds.
var denial = regexp.MustCompile(`(?i)permission denied|read-only file system|operation not permitted|\b(EACCES|EROFS|EPERM)\b|no new privileges|` +
	`cannot connect to (the docker daemon|podman)|docker\.sock|could not read username|terminal prompts disabled|authentication (failed|required)|` +
	`host key verification failed|unable to locate credentials|\b(E401|E403|ENEEDAUTH|unauthorized)\b`)

// LooksDenied reports whether a command that failed may have failed only because it was confined.
func (r Result) LooksDenied() bool {
	return r.Class == Crash && (denial.MatchString(r.Detail) || denial.MatchString(r.Message))
}
