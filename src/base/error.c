#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

struct sonde_error {
	int code;
	const char *message;
};

const struct sonde_error no_memory_error = { ENOMEM, "out of memory" };

static struct sonde_error *compose(int code, const char *cause, const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0)
		return error_no_memory();

	size_t size = strlen(text) + (cause ? strlen(cause) + 2 : 0) + 1;
	struct sonde_error *error = malloc(sizeof *error + size);

	if (error) {
		char *message = (char *)(error + 1);

		snprintf(message, size, "%s%s%s", text, cause ? ": " : "", cause ?: "");
		*error = (struct sonde_error){ code, message };
	}
	free(text);
	return error ?: error_no_memory();
}

struct sonde_error *error_new(int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	struct sonde_error *error = compose(code, NULL, format, args);
	va_end(args);
	return error;
}

struct sonde_error *error_errno(const char *format, ...)
{
	int code = errno;
	va_list args;

	va_start(args, format);
	struct sonde_error *error = compose(code, strerror(code), format, args);
	va_end(args);
	return error;
}

struct sonde_error *error_wrap(struct sonde_error *cause, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	struct sonde_error *error = compose(cause->code, cause->message, format, args);
	va_end(args);
	sonde_error_free(cause);
	return error;
}

struct sonde_error *error_first(struct sonde_error *earlier, struct sonde_error *later)
{
	if (!earlier)
		return later;
	sonde_error_free(later);
	return earlier;
}

int sonde_error_code(const struct sonde_error *error)
{
	return error->code;
}

const char *sonde_error_message(const struct sonde_error *error)
{
	return error->message;
}

void sonde_error_free(struct sonde_error *error)
{
	if (error != &no_memory_error)
		free(error);
}
