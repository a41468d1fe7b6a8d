#include "output/gzip.h"

#include <libdeflate.h>

struct sonde_error *put_gzip(struct buffer *out, const struct buffer *plain, int level)
{
	size_t most = libdeflate_gzip_compress_bound(NULL, plain->size);
	char *room = buffer_room(out, most);

	TRY_ALLOC(room);

	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);

	TRY_ALLOC(compressor);
	out->size += libdeflate_gzip_compress(compressor, plain->data, plain->size, room, most);
	libdeflate_free_compressor(compressor);
	return NULL;
}
