package githubfake

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const (
	defaultPageSize = 30
	maxPageSize     = 100
)

func (c *call) positive(name string, otherwise int) int {
	if n, err := strconv.Atoi(c.URL.Query().Get(name)); err == nil && n > 0 {
		return n
	}
	return otherwise
}

func (c *call) pageSize() int { return min(c.positive("per_page", defaultPageSize), maxPageSize) }

// link is an entry of a Link header: this request, for another page.
func (c *call) link(relation string, page int, query url.Values) string {
	query.Set("page", strconv.Itoa(page))
	path := strings.Replace(c.URL.EscapedPath(), "/repos/"+c.repo.name, fmt.Sprint("/repositories/", c.repo.id), 1)
	return fmt.Sprintf("<%s%s?%s>; rel=%q", c.site(), path, query.Encode(), relation)
}

// numberedPage answers with one page of a list. All but the list of issues go by number.
func numberedPage[Entry any](c *call, all []Entry) reply {
	size, query := c.pageSize(), c.URL.Query()
	last := max(1, (len(all)+size-1)/size)
	page := min(c.positive("page", 1), last+1)
	var links []string
	if page < last {
		links = append(links, c.link("next", page+1, query), c.link("last", last, query))
	}
	if page > 1 {
		links = append(links, c.link("prev", page-1, query), c.link("first", 1, query))
	}
	if links != nil {
		c.header.Set("Link", strings.Join(links, ", "))
	}
	return answer(http.StatusOK, append([]Entry{}, all[min((page-1)*size, len(all)):min(page*size, len(all))]...))
}

// position is an issue's place in a list: by the key that is sorted on, and then by id.
type position struct{ key, id int64 }

const cursorFormat = "cursor:v2:%d:%d"

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.key, other.key), cmp.Compare(p.id, other.id))
}

func (p position) cursor() string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, cursorFormat, p.key, p.id))
}

func parseCursor(cursor string) (p position, err error) {
	text, err := base64.StdEncoding.DecodeString(cursor)
	if err == nil {
		_, err = fmt.Sscanf(string(text), cursorFormat, &p.key, &p.id)
	}
	return p, err
}
