package terminal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentsctl/domain/fault"
)

func wide(lines ...string) string {
	text, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(strings.Join(lines, "\r\n") + "\r\n")
	return text
}

func TestATerminalIsKnownByWhatItsShellMakesOfTheProbe(t *testing.T) {
	const home = "C:/Users/Zoë 世"
	variables := func(arch ...string) string {
		return "odd" + wide(append(append([]string{"OS=Windows_NT"}, arch...), "OLD_USERPROFILE=no", `USERPROFILE=C:\Users\Zoë 世`)...)
	}
	amd64 := variables("PROCESSOR_ARCHITECTURE=AMD64")
	for name, c := range map[string]struct {
		answers []string
		want    system
	}{
		"Linux":          {[]string{"hello" + probeMark + "\nLinux\naarch64\n/home/ann\n"}, system{"linux-arm64", "/home/ann", posix}},
		"macOS":          {[]string{probeMark + "\nDarwin\nx86_64\n/Users/ann\n"}, system{"darwin-amd64", "/Users/ann", posix}},
		"cmd.exe":        {[]string{"AutoRun\r\n" + probe[len("echo "):] + "\r\n", amd64}, system{"windows-amd64", home, cmdExe}},
		"PowerShell":     {[]string{"Loading\r\n" + probeMark + "\r\n", variables("PROCESSOR_ARCHITECTURE=ARM64")}, system{"windows-arm64", home, powerShell}},
		"one with uname": {[]string{probeMark + "\r\nMSYS_NT-10.0\nx86_64\n/c/Users/ann\n", amd64}, system{"windows-amd64", home, powerShell}},
		"Git's bash":     {[]string{probeMark + "\nMINGW64_NT-10.0-22631\nx86_64\n/c/Users/ann\n", amd64}, system{"windows-amd64", home, posix}},
		"a 32-bit shell": {[]string{probeMark + "\r\n", variables("PROCESSOR_ARCHITECTURE=x86", "PROCESSOR_ARCHITEW6432=AMD64")}, system{"windows-amd64", home, powerShell}},
		"no shell":       {answers: []string{"This service allows sftp connections only.\r\n"}},
		"no profile":     {answers: []string{probeMark + "\r\n", wide("TOKEN=hunter2")}},
	} {
		asked := 0
		got, err := describe(func(string) ([]byte, error) { asked++; return []byte(c.answers[asked-1]), nil })
		if got != c.want || asked != len(c.answers) || fault.Is(err, fault.Refused) != (c.want == system{}) {
			t.Errorf("%s: got %+v and %v after %d commands", name, got, err, asked)
		}
	}
}

func TestWhereARootIs(t *testing.T) {
	windows, linux := system{platform: "windows-amd64", home: "C:/Users/ann"}, system{platform: "linux-amd64", home: "/home/ann"}
	for on, roots := range map[system]map[string]string{
		windows: {
			`C:\agents\`: "C:/agents", "D:/x y": "D:/x y", "/D:/x": "D:/x", `D:\`: "D:/", "~/.agentsctl": "C:/Users/ann/.agentsctl", `~\a\b`: "C:/Users/ann/a/b",
			"agents": "C:/Users/ann/agents", "/srv/agents": "", `\\server\share`: "", "C:agents": "",
		},
		linux: {"~": "/home/ann", `~/a\b`: `/home/ann/a\b`, "/srv": "/srv", "agents": "/home/ann/agents", `C:\agents`: ""},
	} {
		for root, want := range roots {
			if got, err := on.place(root); got != want || fault.Is(err, fault.Refused) != (want == "") {
				t.Errorf("%s on %s: got %q and %v, want %q", root, on.platform, got, err, want)
			}
		}
	}
}

func TestEachShellIsGivenThePathAsOneWord(t *testing.T) {
	const program = "C:/it's Ann’s $x & (y)/r.exe"
	for login, want := range map[shell]string{
		cmdExe:     `"C:\it's Ann’s $x & (y)\r.exe" runner-serve`,
		powerShell: `& 'C:/it''s Ann’’s $x & (y)/r.exe' runner-serve`,
		posix:      `exec 'C:/it'\''s Ann’s $x & (y)/r.exe' runner-serve`,
	} {
		if got, err := login.starting(program); got != want {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
	if got, err := cmdExe.starting("C:/%OS%/r.exe"); !fault.Is(err, fault.Refused) {
		t.Errorf("got %s and %v", got, err)
	}
}

func TestAMissingRunnerIsRefusedWithTheCommandThatBuildsIt(t *testing.T) {
	runners := &Runners{dir: t.TempDir(), found: map[string]binary{}}
	for _, file := range []string{"linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64", "windows-amd64.exe", "windows-arm64.exe"} {
		platform, path := strings.TrimSuffix(file, ".exe"), filepath.Join(runners.dir, "agents-runner-"+file)
		goos, goarch, _ := strings.Cut(platform, "-")
		command := "CGO_ENABLED=0 GOOS=" + goos + " GOARCH=" + goarch + " go build -o '" + path + "' ./cmd/agents-runner"
		// For its own platform, agentsctl stands in.
		if platform != localPlatform {
			if _, err := runners.find(platform); !fault.Is(err, fault.Refused) || !strings.HasSuffix(err.Error(), command) {
				t.Errorf("got %v, want %s", err, command)
			}
		}
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		if found, err := runners.find(platform); err != nil || found.content.Size() != int64(len(file)) || filepath.Ext(found.name) != filepath.Ext(file) {
			t.Errorf("%s: got %q and %v", platform, found.name, err)
		}
	}
}
