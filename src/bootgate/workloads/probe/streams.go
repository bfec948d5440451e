package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"syscall"
	"unsafe"
)

// say is a command for `exec`: it prints its words, and ends as it is told to.
func say(args []string) error {
	flags := flag.NewFlagSet("say", flag.ExitOnError)
	complaint := flags.String("stderr", "", "a line for standard error")
	code := flags.Int("code", 0, "the exit code")
	user := flags.Bool("user", false, "print the effective user in place of the words")
	flags.Parse(args)
	if *user {
		fmt.Println(os.Geteuid())
	} else {
		fmt.Println(strings.Join(flags.Args(), " "))
	}
	if *complaint != "" {
		fmt.Fprintln(os.Stderr, *complaint)
	}
	os.Exit(*code)
	return nil
}

// talk is an interactive command for `exec`.
func talk([]string) error {
	repeatInput()
	return nil
}

// repeatInput answers each line of standard input, with the size of the terminal if there is one.
func repeatInput() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan() && lines.Text() != "bye"; {
		var size struct{ rows, columns, _, _ uint16 }
		terminal := ""
		if ioctl(os.Stdin.Fd(), syscall.TIOCGWINSZ, unsafe.Pointer(&size)) == nil {
			terminal = fmt.Sprintf(" on a terminal of %dx%d", size.columns, size.rows)
		}
		fmt.Printf("heard %s%s\n", lines.Text(), terminal)
	}
}

// printLines writes to the container's log: `count` times the text, padded to `size`.
func printLines(_ context.Context, r request) (any, error) {
	stream := os.Stdout
	if r.Name == "stderr" {
		stream = os.Stderr
	}
	line := r.Text + strings.Repeat(".", max(0, r.Size-len(r.Text))) + "\n"
	for range r.Count {
		if _, err := stream.WriteString(line); err != nil {
			return nil, err
		}
	}
	return true, nil
}

func ioctl(file, call uintptr, argument unsafe.Pointer) error {
	if _, _, failure := syscall.Syscall(syscall.SYS_IOCTL, file, call, uintptr(argument)); failure != 0 {
		return os.NewSyscallError("ioctl", failure)
	}
	return nil
}
