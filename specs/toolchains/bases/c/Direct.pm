# What the direct runners of CMake and Make share.
package Direct;
use strict;
use warnings;
use Exporter 'import';

our @EXPORT_OK = qw(read_file write_file output_of files_below listing mark_trace sanitizer_options);

# A missing file reads as empty.
sub read_file {
    my ($path) = @_;
    open my $file, '<:raw', $path or return q{};
    my $text = do { local $/ = undef; <$file> };
    close $file;
    return $text // q{};
}

sub write_file {
    my ( $path, $text, $mode ) = @_;
    open my $file, $mode // '>', $path or die "$path: $!\n";
    print {$file} $text;
    close $file or die "$path: $!\n";
    return;
}

sub output_of {
    my @command = @_;
    open my $pipe, '-|', @command or return q{};
    my $text = do { local $/ = undef; <$pipe> };
    close $pipe;
    return $text // q{};
}

# In order, without the paths that match `$skipped`.
sub files_below {
    my ( $folder, $skipped ) = @_;
    opendir my $entries, $folder or return;
    my @paths = grep { !$skipped || !/$skipped/ } map { "$folder/$_" } sort grep { !/\A[.][.]?\z/ } readdir $entries;
    closedir $entries;
    return map { -d && !-l ? files_below( $_, $skipped ) : $_ } @paths;
}

# A text that changes whenever a file of the tree is written, added or removed. The arguments are a test of `find` for
# what to leave out. Perl's own times are whole seconds.
sub listing {
    my @output = @_;
    my @each   = ( '-type', 'f', '-printf', '%p %s %T@\0', '-o', '-type', 'l', '-printf', '%p %l\0' );
    my @files  = split /\0/, output_of( 'find', '.', '(', @output, ')', '-prune', '-o', @each );
    die "find lists no file\n" if !@files;
    return join "\n", sort @files;
}

sub mark_trace {
    my ($test) = @_;
    return write_file( $ENV{PIPELINE_TRACE}, "\@$test\n", '>>' );
}

# Naming a report's frames takes longer than most tests. The lines of a switched tree mean nothing, and nobody reads a repeat's.
sub sanitizer_options {
    return if !defined $ENV{PIPELINE_SWITCH} && !$ENV{PIPELINE_BRIEF};
    return map { $_ => ( $ENV{$_} // q{} ) . ':symbolize=0' } qw(ASAN_OPTIONS UBSAN_OPTIONS);
}

1;
