package review

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var (
	testDirs = strings.Fields(`test tests spec specs e2e testdata __tests__ __snapshots__ __mocks__
		cypress androidTest integrationTest *.Tests *.Test *Tests`)
	testFiles = strings.Fields(`*_test.* *_tests.* *_unittest.* *_spec.* *.test.* *.spec.* *.cy.* test_* test-* test.* tests.*
		*Test.java *Tests.java *IT.java *Test.kt *Spec.scala *Test.scala *Test.cs *Tests.cs *Test.php *Tests.swift
		*.snap *.golden *.bats *.feature *.t`)
	// configFiles decide which checks run, or what they accept, so even a new one counts.
	configFiles = strings.Fields(`Makefile makefile GNUmakefile justfile Justfile Taskfile.y*ml Rakefile CMakeLists.txt
		.gitlab-ci.yml .pre-commit-config.yaml .editorconfig .shellcheckrc .clang-tidy .clang-format
		package.json tsconfig*.json jest.config.* vitest.config.* vitest.workspace.* vite.config.* playwright.config.*
		cypress.config.* karma.conf.* .mocharc* .nycrc* eslint.config.* .eslintrc* .eslintignore .prettierrc* .prettierignore
		prettier.config.* biome.json* deno.json*
		conftest.py pytest.ini tox.ini noxfile.py setup.cfg pyproject.toml ruff.toml .ruff.toml mypy.ini .flake8 .pylintrc .coveragerc
		pyrightconfig.json .golangci.* staticcheck.conf Cargo.toml clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml
		pom.xml build.gradle* .rspec .rubocop*.yml phpunit.xml* phpstan.neon* *.runsettings`)

	interpreter = regexp.MustCompile(`^((ba|z|da)?sh|node|deno|bun|tsx|python[\d.]*|ruby|perl|php|pwsh|source|\.)$`)
)

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

func isTest(rel string) bool {
	dir, file := path.Split(rel)
	return matchesAny(testFiles, file) ||
		slices.ContainsFunc(strings.Split(dir, "/"), func(name string) bool { return matchesAny(testDirs, name) })
}

func isGateConfig(rel string) bool {
	return matchesAny(configFiles, path.Base(rel)) || strings.HasPrefix(rel, ".github/workflows/")
}

// gateFiles returns the ends of the paths that a gate runs or takes its
// settings from. A file that it merely checks, as in `grep -q x FILE`, is not one.
func gateFiles(line string) (files []string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(parsed) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		// With no variables, "$ROOT/check.sh" is "/check.sh", which is the end wanted.
		words, _ := expand.Fields(&expand.Config{}, call.Args...)
		for i, word := range words {
			flag, value, _ := strings.Cut(word, "=")
			switch {
			case strings.HasPrefix(word, "./") && strings.HasSuffix(word, ".sh"), i == 0 && strings.Contains(word, "/"):
				files = append(files, suffix(word))
			case interpreter.MatchString(path.Base(word)):
				files = append(files, interpreted(words[i+1:])...)
			case flag == "--config" && value != "":
				files = append(files, suffix(value))
			case i+1 < len(words) && (word == "--config" || word == "-f" && path.Base(words[0]) == "make"):
				files = append(files, suffix(words[i+1]))
			}
		}
	}
	return files
}

func interpreted(args []string) []string {
	for i, arg := range args {
		switch {
		case arg == "-m" || arg == "-n" || arg == "--check":
			return nil // It runs a module, or only reads the file.
		case (arg == "-c" || arg == "-ec" || arg == "-lc") && i+1 < len(args):
			return gateFiles(args[i+1])
		case !strings.HasPrefix(arg, "-") && arg != "run":
			return []string{suffix(arg)}
		}
	}
	return nil
}

// suffix drops what depends on the directory that the gate has moved to.
func suffix(file string) string { return path.Clean("/" + file) }
