#!/usr/bin/perl
# Prints two vars as JSON: the target of each test that is a program of the project, and the sources of each such target.
# A source that more than two of them share is taken for a helper, unless a target has no other test source.
use strict;
use warnings;
use Cwd            qw(abs_path getcwd);
use File::Basename qw(dirname);
use JSON::PP       ();
use List::Util     qw(any uniq);
use lib dirname(__FILE__);
use Cases;
use Direct qw(read_file files_below);
use Programs;

my $root      = getcwd();
my %target_at = Programs::targets_among( files_below('_build') );
my ( %targets, %sources, %users );
for my $test ( grep { @{ $_->{command} } } Cases::registered(qw(ctest --test-dir _build)) ) {
    my $target = $target_at{ abs_path( $test->{command}[0] ) // q{} } or next;
    $targets{ $test->{name} } = $target;
}
for my $target ( uniq values %targets ) {

    # The objects may also be those of other targets.
    my $folder   = dirname( dirname("_build/$target") );
    my @holders  = uniq read_file("_build/$target/link.txt") =~ m{"?([^\s"]*CMakeFiles/[^/]+[.]dir)/\S+[.]o\b}g;
    my @lists    = map { read_file("$_/DependInfo.cmake") } "_build/$target", map { "$folder/$_" } @holders;
    my @compiled = uniq map { m{^ *"\Q$root\E/([^"]+)" "[^"]+[.]o"}mg } @lists;
    $sources{$target} = [ sort grep { !m{\A_build/} } @compiled ];
    $users{$_}++ for @compiled;
}
for my $files ( values %sources ) {
    my @own = grep { $users{$_} <= 2 } @{$files};
    @{$files} = @own if any { /test/i } @own;
}

# The texts are bytes already.
print JSON::PP->new->canonical->latin1->encode( { targets => \%targets, sources => \%sources } );
