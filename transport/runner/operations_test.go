//go:build unix

package runner

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"testing"
)

func TestEveryOperationHasAHandler(t *testing.T) {
	handled := []string{"Relocate", "Recover"} // The controller performs these, between two terminals.
	for operation := range operations {
		handled = append(handled, operation.Name())
	}
	slices.Sort(handled)
	if declared := declaredOperations(t); !slices.Equal(declared, handled) {
		t.Errorf("domain/work declares %v, and the handlers are for %v", declared, handled)
	}
}

// declaredOperations returns the types that have the method `returns`.
func declaredOperations(t *testing.T) (names []string) {
	paths, _ := filepath.Glob("../../domain/work/*.go") // The pattern is well formed.
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if method, ok := declaration.(*ast.FuncDecl); ok && method.Name.Name == "returns" {
				names = append(names, method.Recv.List[0].Type.(*ast.Ident).Name)
			}
		}
	}
	slices.Sort(names)
	return names
}
