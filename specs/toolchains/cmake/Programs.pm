# The programs of a build that CMake has laid out for Make.
package Programs;
use strict;
use warnings;
use Cwd            qw(abs_path);
use File::Basename qw(dirname);
use lib dirname(__FILE__);
use Direct qw(read_file);

# From the paths in `_build`: each program's whole path, with its target's folder there.
sub targets_among {
    my @built = @_;
    my %target_at;
    for my $script ( grep { m{[.]dir/link[.]txt\z} } @built ) {
        my ( $folder, $target ) = $script =~ m{\A_build/(.*?)(CMakeFiles/[^/]+)/link[.]txt\z} or next;
        my ($program) = read_file($script) =~ / -o (\S+)/ or next;
        $target_at{ abs_path( $program =~ m{\A/} ? $program : "_build/$folder$program" ) // q{} } = "$folder$target";
    }
    delete $target_at{q{}};
    return %target_at;
}

1;
