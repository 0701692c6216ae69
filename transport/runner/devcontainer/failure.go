package devcontainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/secret"
)

const (
	logLines    = 8
	logBytes    = 256 << 10
	longestLine = 240
	// shortestSecret is the shortest value that is redacted. Redacting a value such as "1" would make the message unreadable.
	shortestSecret = 4
)

var (
	// decoration matches the CLI's time stamps, and TTY control codes.
	decoration = regexp.MustCompile(`(?m)^\[\d{4}-\d\d-\d\dT[\d:.]+Z\] ?|\x1b\[[0-9;?]*[A-Za-z]`)
	// noiseLine matches the log lines to leave out: stack traces, lines that say nothing of a failure, and
	// command lines, which hold variables.
	noiseLine = regexp.MustCompile(`^\s+at .*(:\d+\)?|\))$|^(Start|Stop)\b.*: |Command failed: |^Retrying \(|^'$|` +
		`^@devcontainers/cli |^Failed to fetch control manifest|^Container started$|^Running the \w+ from `)
	// assignment is a variable on an engine's command line.
	assignment = regexp.MustCompile(` (?:-e|--env|--build-arg) [^ =]+=(\S+)`)
)

// explain turns a failed `up` into an error that a person can act on.
func (c CLI) explain(ctx context.Context, up Up, result outcome) error {
	if errors.Is(context.Cause(ctx), errTimedOut) {
		result.Message, result.Description = "", fmt.Sprintf("it timed out after %s", up.Timeout)
	}
	ctx = context.WithoutCancel(ctx)
	if strings.HasPrefix(result.Description, "Dev container config (") {
		if strings.HasSuffix(result.Description, "not found.") {
			return fmt.Errorf("%s has no devcontainer.json; add .devcontainer/devcontainer.json there", up.Folder)
		}
		return fmt.Errorf("%s Correct the file, and check that it is valid JSON", strings.Replace(result.Description, "vscode-fileHost:", "", 1))
	}
	if _, err := c.Engine.labelled(ctx, ownerLabel+"="+up.Owner); err != nil {
		return notAnswering(err)
	}
	log := readEnd(up.Log)
	if strings.Contains(result.Description, "Docker Compose up") {
		log += c.Engine.explainCompose(ctx, up.Claim)
	}
	// Mask before any line is cut, or the part of a secret that is left would not be recognised.
	log = secret.NewMask(secret.Credentials(c.Engine.Env)).Text(log)
	return errors.New(summarize(result, log, c.configuredValues(ctx, up.configFolder())) +
		"\nCorrect the devcontainer's configuration; the next start recreates it. The whole log is " + up.Log + " on the terminal")
}

// explainCompose looks for the cause of a failed `compose up`, since the CLI discards that command's output.
func (e Engine) explainCompose(ctx context.Context, claim Claim) string {
	services, _ := e.inspectLabelled(ctx, projectLabel+"="+claim.project(), replicaLabel) // Without them, there is still the advice.
	var causes strings.Builder
	for _, service := range services {
		if service.State.Error != "" {
			causes.WriteString("\n" + service.State.Error)
		}
	}
	return cmp.Or(causes.String(), "\nA port that a service publishes may be taken by another copy of the project. `docker compose up` on its files shows the cause")
}

// summarize returns the CLI's error and the last relevant lines of its log, with secrets redacted.
func summarize(result outcome, log string, secrets []string) string {
	for _, found := range assignment.FindAllStringSubmatch(log, -1) {
		secrets = append(secrets, found[1])
	}
	verdict := strings.TrimSuffix(result.Description, ".")
	if result.Message != result.Description && result.Message != "" && !noiseLine.MatchString(result.Message) {
		verdict += ": " + result.Message
	}
	var telling strings.Builder
	for line := range strings.Lines(hide(decoration.ReplaceAllString(log, ""), secrets)) {
		if !noiseLine.MatchString(strings.TrimRight(line, "\r\n")) {
			telling.WriteString(line)
		}
	}
	return strings.TrimSpace("`devcontainer up` failed: " + hide(verdict, secrets) + "\n" + lastLines(telling.String(), logLines))
}

// hide redacts secrets in text. It matches each line of a secret separately, since a log may change the line ends.
func hide(text string, secrets []string) string {
	lines := strings.FieldsFunc(strings.Join(secrets, "\n"), isLineEnd)
	slices.SortFunc(lines, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, line := range lines {
		if len(line) >= shortestSecret {
			text = strings.ReplaceAll(text, line, secret.Placeholder)
		}
	}
	return text
}

// configuredValues returns the values of remoteEnv and containerEnv, so that they can be redacted. A failed
// `up` does not report them.
func (c CLI) configuredValues(ctx context.Context, folder string) (values []string) {
	var read configuration
	_ = json.Unmarshal(c.readConfiguration(ctx, folder), &read) // An unreadable configuration has passed its values to no command.
	for _, env := range []map[string]*string{read.RemoteEnv, read.ContainerEnv} {
		for _, value := range env {
			if value != nil {
				values = append(values, containerVariable.Split(*value, -1)...)
			}
		}
	}
	return values
}

func readEnd(path string) string {
	log, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer log.Close()
	_, _ = log.Seek(-logBytes, io.SeekEnd) // A shorter one is read from its start.
	end, _ := io.ReadAll(log)
	return string(end)
}

// lastLines returns the last lines of text that are not blank, each cut to fit.
func lastLines(text string, count int) string {
	var lines []string
	for line := range strings.FieldsFuncSeq(text, isLineEnd) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, fmt.Sprintf("%.*s", longestLine, line))
		}
	}
	return strings.ToValidUTF8(strings.Join(lines[max(0, len(lines)-count):], "\n"), "\uFFFD")
}

func isLineEnd(c rune) bool { return c == '\n' || c == '\r' }
