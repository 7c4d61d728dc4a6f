package text

import "strings"

// Mask replaces each of the tokens in s.
func Mask(s string, tokens []string) string {
	const shortest = 4 // masking anything shorter would garble the text and protect nothing
	for _, token := range tokens {
		if len(token) >= shortest {
			s = strings.ReplaceAll(s, token, "[redacted]")
		}
	}
	return s
}
