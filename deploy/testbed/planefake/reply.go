package planefake

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

const maxPerPage = 1000

// nullable is null when it is empty.
type nullable string

func (n nullable) MarshalJSON() ([]byte, error) {
	if n == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(n))
}

type failure struct {
	Error   string `json:"error,omitempty"`
	Detail  string `json:"detail,omitempty"`
	ID      string `json:"id,omitempty"`
	Code    int    `json:"error_code,omitempty"`
	Message string `json:"error_message,omitempty"`
}

// object is a reply's keys, from which a request can pick.
type object map[string]json.RawMessage

func encode(value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // Every value is of a type of this package's.
	}
	return encoded
}

func (c *call) send(status int, value any) {
	c.header.Set("Content-Type", "application/json")
	c.status = status
	c.reply.Write(encode(value))
}

func (c *call) notFound() {
	c.send(http.StatusNotFound, failure{Error: "The requested resource does not exist."})
}

func (c *call) forbid() {
	c.send(http.StatusForbidden, failure{Detail: "You do not have permission to perform this action."})
}

func (c *call) crash() {
	c.send(http.StatusInternalServerError, failure{Error: "Something went wrong please try again later"})
}

func (c *call) reject(field, why string) {
	c.send(http.StatusBadRequest, map[string][]string{field: {why}})
}

// decode answers a body that does not fit.
func (c *call) decode(into any) bool {
	err := json.Unmarshal(c.body, into)
	if err != nil {
		c.send(http.StatusBadRequest, failure{Detail: "JSON parse error - " + err.Error()})
	}
	return err == nil
}

// stamp is in the time zone of the key's owner.
func (c *call) stamp(t time.Time) nullable {
	if t.IsZero() {
		return ""
	}
	return nullable(t.In(c.user.zone).Format("2006-01-02T15:04:05.000000Z07:00"))
}

// shape applies `fields` and `expand`. A key that has no expansion is expanded to null.
func (c *call) shape(value any, expansions func() object) object {
	var shaped object
	_ = json.Unmarshal(encode(value), &shaped)
	query := c.URL.Query()
	if query.Get("fields") != "" {
		kept := strings.Split(query.Get("fields"), ",")
		maps.DeleteFunc(shaped, func(name string, _ json.RawMessage) bool { return !slices.Contains(kept, name) })
	}
	for name := range strings.SplitSeq(query.Get("expand"), ",") {
		if shaped[name] != nil {
			shaped[name] = nil
			if expansions != nil {
				shaped[name] = expansions()[name]
			}
		}
	}
	return shaped
}

type page struct {
	TotalCount   int      `json:"total_count"`
	TotalResults int      `json:"total_results"`
	TotalPages   int      `json:"total_pages"`
	Count        int      `json:"count"`
	NextCursor   string   `json:"next_cursor"`
	HasNext      bool     `json:"next_page_results"`
	PrevCursor   string   `json:"prev_cursor"`
	HasPrev      bool     `json:"prev_page_results"`
	GroupedBy    nullable `json:"grouped_by"`
	SubGroupedBy nullable `json:"sub_grouped_by"`
	ExtraStats   nullable `json:"extra_stats"`
	Results      []object `json:"results"`
}

// sendPage takes the offset from per_page and the cursor's page number. The cursor's own size is not used.
func sendPage[T any](c *call, all []T, show func(T) object) {
	query := c.URL.Query()
	size, err := strconv.Atoi(cmp.Or(query.Get("per_page"), strconv.Itoa(maxPerPage)))
	if err != nil || size > maxPerPage {
		c.send(http.StatusBadRequest, failure{Detail: "Invalid per_page value. Cannot exceed 1000."})
		return
	}
	var cursorSize, number, backwards int
	if _, err := fmt.Sscanf(cmp.Or(query.Get("cursor"), "0:0:0"), "%d:%d:%d", &cursorSize, &number, &backwards); err != nil || number < 0 {
		c.send(http.StatusBadRequest, failure{Detail: "Invalid cursor parameter."})
		return
	}
	if size <= 0 {
		c.crash()
		return
	}
	from := min(min(number, len(all))*size, len(all))
	to := min(from+size, len(all))
	p := page{
		TotalCount: len(all), TotalResults: len(all), TotalPages: (len(all) + size - 1) / size, Count: to - from,
		NextCursor: fmt.Sprintf("%d:%d:0", size, number+1), HasNext: to < len(all),
		PrevCursor: fmt.Sprintf("%d:%d:1", size, number-1), HasPrev: number > 0,
		Results: []object{},
	}
	for _, each := range all[from:to] {
		p.Results = append(p.Results, show(each))
	}
	c.send(http.StatusOK, p)
}

// each never returns nil, which would be sent as null.
func each[T, U any](all []T, convert func(T) U) []U {
	converted := make([]U, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}
