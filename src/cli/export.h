#pragma once

int run_export(int argc, char **argv);
