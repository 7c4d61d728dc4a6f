package admin

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A sentence that was reworded would silently be counted as "other".
func TestEachReasonForAMoveIsStillWordedSo(t *testing.T) {
	files, err := filepath.Glob("../../../../internal/route/*.go")
	require.NoError(t, err)
	var sources strings.Builder
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		sources.Write(text)
	}
	for sentence := range moveReasons {
		assert.True(t, strings.Contains(sources.String(), strconv.Quote(sentence)), sentence)
	}
}
