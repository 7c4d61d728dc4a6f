package acceptance

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// projectFiles returns the text of every file with the extension, by its path from the root.
func projectFiles(t *testing.T, extension string) map[string]string {
	root, texts := os.DirFS("../.."), map[string]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" && entry.IsDir() { // in a worktree it is a file
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != extension {
			return err
		}
		text, err := fs.ReadFile(root, name)
		texts[name] = string(text)
		return err
	}))
	require.NotEmpty(t, texts, "no %s file was found", extension)
	return texts
}

func TestEveryGoBlockInTheDocsIsAnExcerptOfCodeThatCompiles(t *testing.T) {
	unspaced := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var sources []string
	for _, text := range projectFiles(t, ".go") {
		sources = append(sources, unspaced(text))
	}
	blocks := 0
	for name, text := range projectFiles(t, ".md") {
		for _, block := range regexp.MustCompile("(?s)```go\\s(.*?)```").FindAllStringSubmatch(text, -1) {
			blocks++
			excerpt := unspaced(block[1])
			assert.True(t, slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, excerpt) }), "%s:\n%s", name, block[1])
		}
	}
	assert.Greater(t, blocks, 10)
}

func TestTheREADMEHasAWholeProgram(t *testing.T) {
	program, err := os.ReadFile("../../examples/poll/main.go")
	require.NoError(t, err)
	assert.Contains(t, projectFiles(t, ".md")["README.md"], "```go\n"+string(program)+"```")
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	pages := projectFiles(t, ".md")
	for name, text := range pages {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`]*`").ReplaceAllString(text, "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(prose, -1) {
			target := name
			if link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
			}
			_, err := os.Stat("../../" + target)
			assert.NoError(t, err, name)
			if heading := link[2]; heading != "" {
				pattern := regexp.MustCompile(`(?mi)^#+ ` + strings.ReplaceAll(heading, "-", "[ ,-]+") + `$`)
				assert.True(t, pattern.MatchString(pages[target]), "%s: %s", name, link[0])
			}
		}
	}
}
