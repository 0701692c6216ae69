package git

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// commitObject is a commit as git stores it.
type commitObject struct {
	name, text string

	tree              string
	parents           []string
	author, committer string
	encoding, message string
	signed            bool
}

func parseCommit(name, text string) commitObject {
	c := commitObject{name: name, text: text, encoding: "UTF-8"}
	headers, message, _ := strings.Cut(text, "\n\n")
	c.message = message
	for line := range strings.SplitSeq(headers, "\n") {
		key, value, _ := strings.Cut(line, " ")
		switch key {
		case "tree":
			c.tree = value
		case "parent":
			c.parents = append(c.parents, value)
		case "author":
			c.author = value
		case "committer":
			c.committer = value
		case "encoding":
			c.encoding = value
		case "gpgsig", "gpgsig-sha256":
			c.signed = true
		}
	}
	return c
}

// content is the same for two commits that differ only in their signatures.
func (c commitObject) content() string {
	return strings.Join(slices.Concat([]string{c.tree, c.author, c.committer, c.message}, c.parents), "\x00")
}

// identity is a commit's author or committer.
type identity struct{ name, email, date string }

func parseIdentity(header string) identity {
	name, rest, _ := strings.Cut(header, "<")
	email, date, _ := strings.Cut(rest, "> ")
	return identity{strings.TrimSpace(name), email, "@" + date} // With the @, git reads any number as seconds since 1970.
}

// as returns the variables that give git this identity, for the role AUTHOR or COMMITTER.
func (i identity) as(role string) []string {
	return []string{"GIT_" + role + "_NAME=" + i.name, "GIT_" + role + "_EMAIL=" + i.email, "GIT_" + role + "_DATE=" + i.date}
}

// readCommits returns the commits in the order in which they are named.
func (g Git) readCommits(ctx context.Context, names ...string) (commits []commitObject, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	var out strings.Builder
	if err := g.stream(ctx, strings.Join(names, "\n")+"\n", &out, "cat-file", "--batch=%(objectsize)"); err != nil {
		return nil, err
	}
	rest := out.String()
	for _, name := range names {
		header, after, _ := strings.Cut(rest, "\n")
		size, err := strconv.Atoi(header)
		if err != nil || size >= len(after) {
			return nil, fmt.Errorf("git cat-file could not read the commit %s: %.100s", name, header)
		}
		commits = append(commits, parseCommit(name, after[:size]))
		rest = after[size+len("\n"):]
	}
	return commits, nil
}
