#!/usr/bin/perl
# Usage: build-tests.pl BUILD_COMMAND... --tests TEST...
# Builds all but the programs of the other tests, whose sources are only checked for errors. Where tests include the
# production code, those programs are most of a build. With no test, or in any doubt, it runs the whole build.
use strict;
use warnings;
use Cwd            qw(abs_path);
use File::Basename qw(dirname);
use List::Util     qw(any first);
use lib dirname(__FILE__);
use Direct qw(read_file write_file output_of files_below listing);
use Programs;

# The tree that was last built, and the targets which that build left out.
my ( $TREE, $LEFT_OUT ) = ( '_build/pipeline-tree', '_build/pipeline-left-out' );

# What the last whole build knew: each test's own target, the global symbols, and the files that it was configured by.
my ( $TARGETS, $SYMBOLS, $SETUP ) = map { "_build/pipeline-$_" } qw(targets symbols setup);

my $divide  = first { $ARGV[$_] eq '--tests' } 0 .. $#ARGV;
my @whole   = @ARGV[ 0 .. $divide - 1 ];
my @tests   = @ARGV[ $divide + 1 .. $#ARGV ];
my $tree    = listing( '-path', './_build' );
my $is_same = read_file($TREE) eq $tree;
my %behind  = map { $_ => 1 } $is_same ? split /\n/, read_file($LEFT_OUT) : ();
exit 0 if $is_same && !%behind;

my %unneeded = map { $_ => 1 } grep { !$is_same || $behind{$_} } unneeded_targets();
exit 0 if $is_same && keys %unneeded == keys %behind;

unlink $TREE;
if ( !%unneeded || !build_without( sort keys %unneeded ) ) {
    %unneeded = ();
    system(@whole) == 0 or exit 1;
    write_file( $TARGETS, join "\0", targets_of_tests() );
    write_file( $SYMBOLS, symbols() );
    write_file( $SETUP,   setup() );
}
write_file( $LEFT_OUT, join "\n", keys %unneeded );
write_file( $TREE, $tree );

# The names of all files, since a project may find its sources by a glob, and the times of those that CMake reads.
sub setup {
    my %read = map { $_ => 1 } read_file('_build/CMakeFiles/Makefile.cmake') =~ /^  "(.*)"$/mg;
    my $root = abs_path('.');
    return join "\n", map { /\A[.](.*) \S+ \S+\z/ && !$read{"$root$1"} ? $1 : $_ } split /\n/, $tree;
}

sub unneeded_targets {
    return if !@tests || read_file($SETUP) ne setup();
    my %target_of = split /\0/, read_file($TARGETS);

    # A case is in the program whose test starts its name.
    my @wanted = map { $target_of{$_} // $target_of{s/#.*//sr} } @tests;
    return if any { !$_ } @wanted;
    my %optional = map { $_ => 1 } values %target_of;
    delete @optional{@wanted};

    my ( $rules, %needs, %needed ) = read_file('_build/CMakeFiles/Makefile2');
    push @{ $needs{$1} }, $2 while $rules =~ m{^((?:\S+/)?all): (\S+/all)$}mg;
    my @pending = ( 'all', @wanted );
    while ( my $rule = pop @pending ) {
        next if $needed{$rule}++;
        my $is_folder = $rule !~ m{[.]dir/all\z};
        push @pending, grep { !( $is_folder && $optional{$_} ) } @{ $needs{$rule} };
    }
    my %in_all = map { $_ => 1 } map { @{ $needs{$_} } } grep { !m{[.]dir/all\z} } keys %needs;
    return grep { $in_all{$_} && !$needed{$_} } keys %optional;
}

# False if only the whole build can tell whether the tree builds.
sub build_without {
    my @targets = @_;
    system( qw(make -s -k -C _build -f CMakeFiles/Makefile2 all), map { "--old-file=$_" } @targets ) == 0 or exit 1;

    # A program that was left out still links if no global symbol has come or gone.
    return symbols() eq read_file($SYMBOLS) && ( $is_same || sources_compile(@targets) );
}

sub symbols {
    my @objects = grep { /[.]o\z/ } files_below('_build');
    my @lines   = split /\n/, output_of( qw(nm -g -A -P), @objects );
    my @named   = grep { !/ __(?:asan|ubsan|odr_asan)/ } map { /\A(.*: \S+ \S)/ } @lines;

    # Calls come and go with many edits. One of a function that no library has would fail in the programs that were built.
    return join "\n", grep { !/ U\z/ } @named;
}

sub sources_compile {
    my @targets  = @_;
    my %left_out = map { s{/all\z}{}r => 1 } @targets;
    my $build    = abs_path('_build');
    my @entries  = read_file('_build/compile_commands.json') =~ /"directory": "(.*)",\n *"command": "(.*)",$/mg;
    return 0 if !@entries;
    while ( my ( $folder, $command ) = map { s/\\(.)/$1/gr } splice @entries, 0, 2 ) {
        my ( $target, $object ) = $command =~ m{ -o (\S+?[.]dir)(/\S+) } or return 0;
        next if !$left_out{ "$folder/$target" =~ s{\A\Q$build\E/}{}r };
        next if is_current("$folder/$target$object");

        # It is CMake's own line for a shell.
        system( 'sh', '-c', qq{cd "\$0" && $command -fsyntax-only}, $folder ) == 0 or return 0;
    }
    return 1;
}

# Whether all that the compiler read for an object is older than it.
sub is_current {
    my ($object) = @_;
    my ( undef, @sources ) = grep { $_ ne '\\' } split q{ }, read_file("$object.d");
    return -e $object && @sources && !any { !-e || -M _ <= -M $object } @sources;
}

# Only the tests that are a program of the project and nothing more. None if one test may start another's program.
sub targets_of_tests {
    my @sources = grep { /[.](?:c|cc|cpp|cxx|h|hh|hpp|inc)\z/ } files_below( '.', qr{\A[.]/_build\z} );
    return if any { read_file($_) =~ /\b(?:system|popen|exec[lv]p?e?|posix_spawnp?)\s*[(]/ } @sources;
    my @built = files_below('_build');
    return if any { m{/CTestTestfile[.]cmake\z} && read_file($_) =~ /FIXTURES_|REQUIRED_FILES/ } @built;

    my %target_at = Programs::targets_among(@built);
    my ( $listed, %target_of ) = output_of(qw(ctest --test-dir _build -N -V));
    while ( $listed =~ /^(\d+): Test command: (\/\S+)(?:.*\n)+? *Test +#\1: (.*)$/mg ) {
        my ( $program, $name ) = ( $2, $3 );
        my $target = $target_at{ abs_path($program) // q{} };
        $target_of{$name} = exists $target_of{$name} ? q{} : $target // q{};
    }
    return map { $_ => "$target_of{$_}/all" } grep { $target_of{$_} } keys %target_of;
}
