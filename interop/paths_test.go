package interop_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/dialect"
)

func TestEveryPathOfTheOfficialClientsHasARow(t *testing.T) {
	for module, product := range map[string]string{"github.com/hashicorp/nomad/api": "Nomad", "github.com/hashicorp/consul/api": "Consul"} {
		paths := pathsIn(t, module)
		require.Greater(t, len(paths), 100, "the search of %s misses paths", module)
		for template, place := range paths {
			assert.True(t, hasRow(template, product), "%s calls %s, which has no row in internal/dialect/paths.go", place, template)
		}
	}
}

func TestAPathIsNotCoveredByItsParentsRowOrTheOtherProducts(t *testing.T) {
	assert.True(t, hasRow("/v1/job/*/summary", "Nomad"))
	assert.False(t, hasRow("/v1/job/*/summary", "Consul"))
	assert.False(t, hasRow("/v1/job/*/new", "Nomad"))
	assert.False(t, hasRow("/v1/deployment/new/*", "Nomad"))
	assert.False(t, hasRow("/v1/new", "Nomad"))
}

// hasRow requires a row that spells out the template's last fixed segment.
func hasRow(template, product string) bool {
	row := dialect.Describe("GET", template, nil, "")
	return dialect.IsKnownPath(template) && path.Base(row.Name) == path.Base(strings.TrimRight(template, "/*")) && (row.Product == nil || row.Product.Name == product)
}

// pathsIn returns the paths in a module's source, with * for each part that varies, and where each was found.
func pathsIn(t *testing.T, module string) map[string]string {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	require.NoError(t, err)
	names, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "*.go"))
	require.NoError(t, err)
	files, paths := token.NewFileSet(), map[string]string{}
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") || filepath.Base(name) == "content_type.go" { // that one compares paths, and calls none
			continue
		}
		file, err := parser.ParseFile(files, name, nil, 0)
		require.NoError(t, err)
		ast.Inspect(file, func(node ast.Node) bool {
			template, _, _ := strings.Cut(templateOf(node), "?")
			isPath := strings.HasPrefix(template, "/v1/") || strings.HasPrefix(template, "/debug/")
			if isPath {
				paths[template] = files.Position(node.Pos()).String()
			}
			return !isPath
		})
	}
	return paths
}

var formatVerb = regexp.MustCompile(`%[a-z]`)

// templateOf returns the text that an expression builds, with * for what is not constant.
func templateOf(node ast.Node) string {
	switch node := node.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(node.Value); err == nil {
			return formatVerb.ReplaceAllString(text, "*")
		}
	case *ast.BinaryExpr:
		if node.Op == token.ADD {
			return templateOf(node.X) + templateOf(node.Y)
		}
	case *ast.CallExpr:
		if callee, ok := node.Fun.(*ast.SelectorExpr); ok && callee.Sel.Name == "JoinPath" {
			var parts []string
			for _, arg := range node.Args {
				parts = append(parts, templateOf(arg))
			}
			return path.Join(parts...)
		}
	}
	return "*"
}
