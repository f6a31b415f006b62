#!/usr/bin/perl
# Usage: link-once.pl COMPILER ARGUMENT...
# Stands in for the compiler, and keeps each program that it links in PIPELINE_PROGRAMS. A program is known by its
# command and by the files that this names. All else that it is made from belongs to the tree, whose folder that is.
use strict;
use warnings;
use Cwd            qw(getcwd);
use File::Basename qw(dirname);
use List::Util     qw(any first);
use lib dirname(__FILE__);
use Direct qw(read_file write_file output_of);

# These make no program, or more than a program.
my $OTHER_WORK = qr/\A(?:-[cES]|-[Mx].*|-|-Wl,.*-Map.*|--coverage|-fsyntax-only)\z/;

my $at      = first { $ARGV[$_] eq '-o' } 0 .. $#ARGV - 1;
my $program = defined $at ? $ARGV[ $at + 1 ] : '/dev/null';
if ( $program =~ m{\A/dev/} || any { /$OTHER_WORK/ } @ARGV ) {
    exec { $ARGV[0] } @ARGV or die "$ARGV[0]: $!\n";
}

my @inputs = grep { $_ ne $program && -f } @ARGV;
my $key    = join "\0", getcwd(), @ARGV, @inputs ? output_of( 'cksum', '--', @inputs ) : ();
my $known  = first { read_file("$_/key") eq $key } glob qq{"$ENV{PIPELINE_PROGRAMS}"/link-*};
exit 0 if $known && system( 'cp', '--remove-destination', '--', "$known/program", $program ) == 0;

system( { $ARGV[0] } @ARGV ) == 0 or exit 1;
require File::Temp;
my $folder = File::Temp::tempdir("$ENV{PIPELINE_PROGRAMS}/link-XXXXXX");
write_file( "$folder/key", $key ) if system( 'cp', '--', $program, "$folder/program" ) == 0;
