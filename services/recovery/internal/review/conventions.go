package review

import (
	"path"
	"slices"
	"strings"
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
