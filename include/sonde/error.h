/*
 * Errors. A function that can fail returns NULL on success, or an error that the caller frees.
 * Results come through its last arguments. Functions that free something accept NULL.
 */
#ifndef SONDE_ERROR_H
#define SONDE_ERROR_H

#ifdef __cplusplus
#define SONDE_API extern "C" __attribute__((visibility("default")))
#else
#define SONDE_API __attribute__((visibility("default")))
#endif

struct sonde_error;

/* The errno value that best describes the failure. */
SONDE_API int sonde_error_code(const struct sonde_error *error);

/* The cause and, where there is one, the cure. It may span lines. */
SONDE_API const char *sonde_error_message(const struct sonde_error *error);

SONDE_API void sonde_error_free(struct sonde_error *error);

#endif
