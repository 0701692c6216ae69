package secret_test

import (
	"encoding/base64"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/secret"
)

const pem = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n-----END KEY-----\n"

func TestMaskFindsEachFormOfASecret(t *testing.T) {
	basic := base64.StdEncoding.EncodeToString([]byte("user:hunter2-hunter2"))
	long := strings.Repeat("0123456789", 9)
	encoded := base64.StdEncoding.EncodeToString([]byte(long))
	for name, c := range map[string]struct{ secrets, text, want string }{
		"whole":                 {"hunter2", "a hunter2 b hunter", "a *** b hunter"},
		"short":                 {"42", "1423", "1***3"},
		"with spaces around it": {" hunter2\n", "hunter2!", "***!"},
		"two that overlap":      {"abcd1234|1234efgh", "<abcd1234efgh>", "<***>"},
		"one within another":    {"abcd1234|cd12", "abcd123 abcd1234", "ab***3 ***"},
		"overlapping itself":    {"abab", "xababab", "x***"},
		"escaped":               {`a"b\c`, `"a\"b\\c"`, `"***"`},
		"escaped twice":         {`a"b\c`, `\"a\\\"b\\\\c\"`, `\"***\"`},
		"escaped by Go":         {"a<b&é", `a\u003cb\u0026é`, "***"},
		"escaped by Python":     {"é😀/x", `\u00e9\ud83d\ude00/x`, "***"},
		"escaped by PHP":        {"ab/cd", `ab\/cd`, "***"},
		"in a URL":              {"p@ss word", "?a=" + url.QueryEscape("p@ss word") + "&b=p%40ss%20word", "?a=***&b=***"},
		"in base64":             {"hunter2-hunter2", "Basic " + basic, "Basic " + basic[:7] + "***" + basic[26:]},
		"in JavaScript's URL":   {"a b/c(d)!", "a%20b%2Fc(d)!", "***"},
		"in Python's URL":       {"a b/c(d)!", "a%20b/c%28d%29%21", "***"},
		"in base64 for a URL":   {"ab~cd?ef>", "YWJ-Y2Q_ZWY-", "***"},
		"in wrapped base64":     {long, encoded[:76] + "\n" + encoded[76:], "***\n***"},
		"traced by a shell":     {"it's mine", `+ : 'it'\''s mine'`, "+ : '***'"},
		"quoted by printf":      {"it's $5 & up", `it\'s\ \$5\ \&\ up`, "***"},
		"short, and quoted":     {`a"b$c`, `a\"b\$c`, "***"},
		"quoted with escapes":   {"pä ss$wörd", `$'p\303\244 ss$w\303\266rd'`, "$'***'"},
		"quoted in an event":    {"p@ss w0rd$x", `{"output":"p@ss\\ w0rd\\$x"}`, `{"output":"***"}`},
		"exported":              {"p@ss w0rd$x", `declare -x Q="p@ss w0rd\$x"`, `declare -x Q="***"`},
		"a line of it":          {pem, "  hkiG9w0BAQEFAASC\r\n", "  ***\r\n"},
		"all of its lines":      {pem, pem, "***\n***\n***\n***\n"},
		"its lines, escaped":    {pem, strings.ReplaceAll(pem, "\n", `\n`), `***\n`},
		"short lines together":  {"ab\ncd", "ab\ncd ab", "*** ab"},
		"not its punctuation":   {"{\n  \"key\": \"abcdef\"\n}", "{\n}", "{\n}"},
		"nothing":               {"| ", "a b", "a b"},
	} {
		if got := secret.NewMask(strings.Split(c.secrets, "|")).Text(c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestEventsStayValid(t *testing.T) {
	for name, c := range map[string]struct{ secret, text, want string }{
		"in a string":           {"hunter2", `{"text":"a hunter2"}`, `{"text":"a ***"}`},
		"begun by an escape":    {"nabcdefgh", `{"text":"a\nabcdefgh"}`, `{"text":"a***"}`},
		"ending in an escape":   {`abcdefgh\`, `{"text":"abcdefgh\"b"}`, `{"text":"***b"}`},
		"ending in a quote":     {`abcdefgh"`, `{"text":"abcdefgh"}`, `{"text":"***"}`},
		"a long number":         {"12345678", `{"pin":12345678,"a":"12345678"}`, `{"pin":1,"a":"***"}`},
		"a short number":        {"123", `{"tokens":41234,"thread_id":"a123","a":"123"}`, `{"tokens":41234,"thread_id":"a123","a":"***"}`},
		"a word of the CLI's":   {"text", `{"type":"text","text":["text",{"id":1},"text"]}`, `{"type":"text","text":["***",{"id":1},"***"]}`},
		"a long one as a key":   {"abcdefgh", `{"abcdefgh":1,"id":"abcdefgh"}`, `{"***":1,"id":"***"}`},
		"a line that is text":   {"123", "{}\n123 \"123\n{ 123 }\n{\"id\":\"123\"}", "{}\n*** \"***\n{ *** }\n{\"id\":\"123\"}"},
		"an unfinished escape":  {"hunter2", `{"text":"a\u00`, `{"text":"a\u00`},
		"an unfinished secret":  {"hunter2", `{"text":"hunt`, `{"text":"hunt`},
		"a secret that is JSON": {`{"key":"abcdefgh"}`, `{"key":"abcdefgh"}`, `{"***":"***"}`},
	} {
		s := secret.NewMask([]string{c.secret}).Events()
		if got := string(s.End(s.Append(nil, []byte(c.text)))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestOnlyTheStartOfASecretIsHeldBack(t *testing.T) {
	s := secret.NewMask([]string{"hunter2", pem}).Stream()
	for _, step := range [][2]string{
		{"working...", "working..."}, {" hun", " "}, {"gry\n", "hungry\n"}, {"-----BEGIN KEY-----\n", "***\n"}, {"hunte", ""}, {"r2", "***"},
	} {
		if got := string(s.Append(nil, []byte(step[0]))); got != step[1] {
			t.Errorf("after %q: got %q, want %q", step[0], got, step[1])
		}
	}
}

// generator draws from few characters, so that secrets overlap each other, the text, and the syntax of JSON.
type generator struct{ *rand.Rand }

func (g generator) text(least, most int) string {
	alphabet := []rune("nu01\"\\:,é\t<")
	text := make([]rune, least+g.IntN(most-least+1))
	for i := range text {
		text[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(text)
}

func (g generator) secrets() (secrets []string) {
	for range 1 + g.IntN(3) {
		secrets = append(secrets, "n"+g.text(0, 9)+string(`0"\`[g.IntN(3)]))
	}
	return secrets
}

// around mixes whole secrets, their beginnings and other text.
func (g generator) around(secrets []string) (text string) {
	for range g.IntN(8) {
		some := []rune(secrets[g.IntN(len(secrets))])
		text += []string{string(some), string(some[:g.IntN(len(some))]), g.text(0, 6), "\n"}[g.IntN(4)]
	}
	return text
}

func (g generator) inParts(s *secret.Stream, text string) string {
	var out []byte
	for len(text) > 0 {
		length := 1 + g.IntN(min(len(text), 7))
		out = s.Append(out, []byte(text[:length]))
		text = text[length:]
	}
	return string(s.End(out))
}

func TestMaskingRandomText(t *testing.T) {
	for seed := range uint64(3000) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		secrets := g.secrets()
		mask, text := secret.NewMask(secrets), g.around(secrets)
		shows := func(text string) bool {
			return slices.ContainsFunc(secrets, func(value string) bool { return strings.Contains(text, value) })
		}

		masked := g.inParts(mask.Stream(), text)
		if shows(masked) || masked != mask.Text(text) {
			t.Fatalf("seed %d: with the secrets %q, %q became %q in parts and %q whole", seed, secrets, text, masked, mask.Text(text))
		}
		harmless := strings.ReplaceAll(text, "n", "m")
		if got := g.inParts(mask.Stream(), harmless); got != harmless {
			t.Fatalf("seed %d: with the secrets %q, %q became %q", seed, secrets, harmless, got)
		}

		type event struct {
			Text  string   `json:"text"`
			Count int      `json:"c"`
			List  []string `json:"list"`
		}
		line, err := json.Marshal(event{text, g.IntN(1000), []string{g.around(secrets), ""}})
		if err != nil {
			t.Fatal(err)
		}
		masked = g.inParts(mask.Events(), string(line))
		var read event
		whole := mask.Events()
		if err := json.Unmarshal([]byte(masked), &read); err != nil || len(read.List) != 2 || shows(read.Text) || shows(read.List[0]) ||
			masked != string(whole.End(whole.Append(nil, line))) {
			t.Fatalf("seed %d: with the secrets %q, %s became %s (%v)", seed, secrets, line, masked, err)
		}
	}
}

func BenchmarkStream(b *testing.B) {
	s := secret.NewMask([]string{"ghp_0123456789abcdefghijklmnopqrstuvwxyz", "sk-ant-0123456789/abcdefghijklmnop", pem}).Stream()
	part := []byte(strings.Repeat("ok  \tagentsctl/transport/runner\t0.25s\n", 1700))
	b.SetBytes(int64(len(part)))
	for out := []byte(nil); b.Loop(); {
		out = s.Append(out[:0], part)
	}
}
