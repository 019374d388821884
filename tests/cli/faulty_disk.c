/* Preloaded into the tool. $DISK_FAULT has words that choose how files other than the standard three fail:
 *   network      the file system has no nameless files, as NFS and SMB have none
 *   full         a write stores half its bytes, and the next finds no space
 *   late         only flushing finds no space, as under a quota on NFS
 *   early        the process is killed as it reads its input
 *   signal=N     a write stores half its bytes, and then the process gets that signal */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)

static const char* fault(const char* word) {
  const char* words = getenv("DISK_FAULT");
  return words != NULL ? strstr(words, word) : NULL;
}

static int refuse(int cause) {
  errno = cause;
  return -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */

int open(const char* path, int flags, ...) {
  const int is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = is_nameless || (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (is_nameless && fault("network")) return refuse(EOPNOTSUPP);
  return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int open64(const char* path, int flags, ...) __attribute__((alias("open")));

size_t fread(void* bytes, size_t size, size_t count, FILE* file) {
  if (fault("early")) raise(SIGKILL);
  return fread_unlocked(bytes, size, count, file);
}

ssize_t write(int descriptor, const void* bytes, size_t count) {
  struct stat file;
  if (descriptor <= STDERR_FILENO || fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode))
    return syscall(SYS_write, descriptor, bytes, count);
  if (file.st_size == 0) return syscall(SYS_write, descriptor, bytes, (count + 1) / 2);
  if (fault("full")) return refuse(ENOSPC);
  if (fault("signal=")) raise((int)strtol(fault("signal=") + strlen("signal="), NULL, 10));
  return syscall(SYS_write, descriptor, bytes, count);
}

int fsync(int descriptor) { return fault("late") ? refuse(ENOSPC) : (int)syscall(SYS_fsync, descriptor); }

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
