package issue

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"testing"
)

func TestEachPhraseTakesTheSameArgumentsInBothLocales(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "phrases.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	verbs, chinese, phrases := regexp.MustCompile(`%.`), regexp.MustCompile(`\p{Han}`), 0
	for node := range ast.Preorder(file) {
		pair, is := node.(*ast.CompositeLit)
		if !is || len(pair.Elts) != 2 {
			continue
		}
		en, zh := pair.Elts[0].(*ast.BasicLit).Value, pair.Elts[1].(*ast.BasicLit).Value
		phrases++
		if !slices.Equal(verbs.FindAllString(en, -1), verbs.FindAllString(zh, -1)) || !chinese.MatchString(zh) {
			t.Errorf("%s does not go with %s", zh, en)
		}
	}
	if phrases < len(causes) {
		t.Errorf("found only %d phrases", phrases)
	}
}
