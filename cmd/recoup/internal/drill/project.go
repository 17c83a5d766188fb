package drill

import (
	"context"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/host/git"
)

// The project is two shell scripts, so that it runs wherever git does.
const (
	totalFile = "total.sh"
	gateLine  = "sh check.sh"

	totalBefore = `# Prints the sum of the prices that it is given.
sum=0
for price in "$@"; do sum=$((sum + price)); done
echo "$sum"
`
	// The scripted agent's first try takes off the percentage as an amount.
	totalWrong = `# Prints the sum of the prices that it is given, less DISCOUNT per cent.
sum=0
for price in "$@"; do sum=$((sum + price)); done
echo "$((sum - ${DISCOUNT:-0}))"
`
	totalRight = `# Prints the sum of the prices that it is given, less DISCOUNT per cent.
sum=0
for price in "$@"; do sum=$((sum + price)); done
echo "$((sum - sum * ${DISCOUNT:-0} / 100))"
`
	// Somebody else changes the same line on main.
	totalWithShipping = `# Prints the sum of the prices that it is given.
sum=0
for price in "$@"; do sum=$((sum + price)); done
echo "$((sum + ${SHIPPING:-0}))"
`
	totalWithBoth = `# Prints the sum of the prices that it is given, less DISCOUNT per cent.
sum=0
for price in "$@"; do sum=$((sum + price)); done
echo "$((sum - sum * ${DISCOUNT:-0} / 100 + ${SHIPPING:-0}))"
`
	// The check leaks a secret, as careless ones do.
	check = `echo "checking with the token $` + secretVariable + `"
got=$(DISCOUNT=10 sh total.sh 120 80)
[ "$got" = 180 ] || { echo "FAIL: 200 less 10% is 180, not $got"; exit 1; }
echo "ok"
`
	secretVariable = "SHOP_API_TOKEN"

	// The note is the user's own, and is never committed.
	noteFile = "ideas.txt"
	note     = "Round to whole cents.\n"
)

func makeProject(ctx context.Context, g git.Git, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for name, content := range map[string]string{totalFile: totalBefore, "check.sh": check} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	for _, args := range [][]string{
		{"init", "--quiet", "--initial-branch=main"},
		{"add", "."},
		{"commit", "--quiet", "--message=Add up prices"},
	} {
		if err := g.In(dir).Run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// addShipping commits a change to a project's main, and returns that commit.
func addShipping(ctx context.Context, g git.Git, dir string) (string, error) {
	if err := os.WriteFile(filepath.Join(dir, totalFile), []byte(totalWithShipping), 0o644); err != nil {
		return "", err
	}
	if err := g.In(dir).Run(ctx, "commit", "--quiet", "--all", "--message=Add shipping"); err != nil {
		return "", err
	}
	return g.In(dir).Text(ctx, "rev-parse", "HEAD")
}

// holds reports whether a file in a folder has just this content.
func holds(dir, name, want string) bool {
	got, err := os.ReadFile(filepath.Join(dir, name))
	return err == nil && string(got) == want
}
